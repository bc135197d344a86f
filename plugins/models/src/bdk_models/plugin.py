from bdk.plugin import ModelSpec, Setting, hookimpl


def _provider(name: str, key: str | None = None, default: str | None = None) -> ModelSpec:
    return ModelSpec(name, "bdk_models.model:open_model", key, default, "bdk_models.providers:base_url")


@hookimpl
def bdk_models() -> list[ModelSpec]:
    return [
        _provider("openai", "OPENAI_API_KEY", "openai/gpt-6.1-sol"),
        _provider("anthropic", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-6"),
        _provider("ollama"),
        _provider("openrouter", "OPENROUTER_API_KEY", "openrouter/openai/gpt-6.1-sol"),
        _provider("xai", "XAI_API_KEY", "xai/grok-4.7"),
        _provider("groq", "GROQ_API_KEY", "groq/openai/gpt-oss-120b"),
        _provider("gemini", "GEMINI_API_KEY", "gemini/gemini-3.8-flash"),
    ]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [
        *(Setting(f"{spec.name.upper()}_BASE_URL", f"The address of {spec.name}/ models.") for spec in bdk_models()),
        Setting("BDK_MODEL_IDLE_TIMEOUT", "Seconds that a model may stay silent."),
        Setting("BDK_MODEL_TIMEOUT", "Seconds that one model call may take."),
    ]
