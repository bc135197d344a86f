from bdk.plugin import ModelSpec, Setting, hookimpl

_OPEN = "bdk_models.model:open_model"


@hookimpl
def bdk_models() -> list[ModelSpec]:
    return [
        ModelSpec("openai", _OPEN, "OPENAI_API_KEY", "openai/gpt-6.1-sol"),
        ModelSpec("anthropic", _OPEN, "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-6"),
        ModelSpec("ollama", _OPEN),
        ModelSpec("openrouter", _OPEN, "OPENROUTER_API_KEY", "openrouter/openai/gpt-6.1-sol"),
        ModelSpec("xai", _OPEN, "XAI_API_KEY", "xai/grok-4.7"),
        ModelSpec("groq", _OPEN, "GROQ_API_KEY", "groq/openai/gpt-oss-120b"),
        ModelSpec("gemini", _OPEN, "GEMINI_API_KEY", "gemini/gemini-3.8-flash"),
    ]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [
        *(Setting(f"{spec.name.upper()}_BASE_URL", f"The address of {spec.name}/ models.") for spec in bdk_models()),
        Setting("BDK_MODEL_IDLE_TIMEOUT", "Seconds that a model may stay silent."),
        Setting("BDK_MODEL_TIMEOUT", "Seconds that one model call may take."),
    ]
