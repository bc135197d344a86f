"""A real Llama small enough to build in a test. Each token decides the next, so what it says is known."""

import json
import struct
from itertools import pairwise

WIDTH = 64
CONTEXT = 4096
END = "<|end|>"

# The chat template ends the prompt with the first piece of the speech whose cue is in the last message.
SPEECHES = {
    "Result": ["<after>", "It", " is", " done.", END],
    "call": ["<call>", '{"na', 'me": "add", ', '"arguments": {"a": 2,', ' "b": 3}}', END],
    "forever": ["<loop>", " on", " and", " on"],
    "": ["<greet>", "Hello", " there", "!!", END],
}
TEMPLATE = (
    "{% for message in messages %}{{ message.content }}"
    + END
    + "{% endfor %}{% if false %}"
    + "".join(f"{{% elif '{cue}' in messages[-1].content %}}{pieces[0]}" for cue, pieces in SPEECHES.items() if cue)
    + "{% else %}<greet>{% endif %}"
)


def byte_level(data):
    """The spelling of bytes in a byte-level vocabulary."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    return "".join(chr(byte if byte in visible else 256 + hidden.index(byte)) for byte in data)


def tokenizer(ids):
    spelled = {byte_level([byte]): byte for byte in range(256)} | {byte_level(p.encode()): i for p, i in ids.items()}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    return {
        "added_tokens": [{"id": i, "content": p, "special": True, **flags} for p, i in ids.items() if p[0] == "<"],
        "pre_tokenizer": bytewise,
        "decoder": bytewise,
        "model": {"type": "BPE", "vocab": spelled, "merges": []},
    }


def safetensors(tensors):
    header, data = {}, b""
    for name, (shape, ones) in tensors.items():
        values = [0.0] * (shape[0] * (shape[1] if shape[1:] else 1))
        for index in ones:
            values[index] = 1.0
        packed = struct.pack(f"<{len(values)}f", *values)
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [len(data), len(data) + len(packed)]}
        data += packed
    encoded = json.dumps(header).encode()
    return struct.pack("<Q", len(encoded)) + encoded + data


def weights(ids, size):
    steps = [(ids[a] - 256, ids[b]) for pieces in SPEECHES.values() for a, b in pairwise(pieces)]
    square, ones = ([WIDTH, WIDTH], []), ([WIDTH], range(WIDTH))
    matrices = [*(f"self_attn.{name}" for name in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"]
    return safetensors(
        {
            "model.embed_tokens.weight": ([size, WIDTH], [i * WIDTH + i - 256 for i in ids.values()]),
            "lm_head.weight": ([size, WIDTH], [after * WIDTH + before for before, after in steps]),
            "model.norm.weight": ones,
            "model.layers.0.input_layernorm.weight": ones,
            "model.layers.0.post_attention_layernorm.weight": ones,
            **{f"model.layers.0.{name}_proj.weight": square for name in matrices},
        }
    )


def tiny_model():
    """The model's files by name."""
    pieces = dict.fromkeys(piece for speech in SPEECHES.values() for piece in speech)
    ids = {piece: 256 + index for index, piece in enumerate(pieces)}
    config = {
        "architectures": ["LlamaForCausalLM"],
        "hidden_act": "silu",
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "max_position_embeddings": CONTEXT,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "num_hidden_layers": 1,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000,
        "tie_word_embeddings": False,
        "vocab_size": 256 + len(ids),
    }
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer(ids)).encode(),
        "tokenizer_config.json": json.dumps({"chat_template": TEMPLATE, "eos_token": END}).encode(),
        "model.safetensors": weights(ids, config["vocab_size"]),
    }


def write_tiny_model(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in tiny_model().items():
        (folder / name).write_bytes(content)
    return folder
