from bdk.plugin import ModelSpec, hookimpl

DEFAULT_SOURCE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


@hookimpl
def bdk_models() -> list[ModelSpec]:
    return [ModelSpec("local", "bdk_local.model:open_model", default=f"local/{DEFAULT_SOURCE}")]
