from bdk import Agent, Hosting

agent = Agent(
    description="Checks and pays expense claims.",
    tools=["read", "ls", "memory", "reminders"],
    max_steps=20,
    hosting=Hosting(secret_names=["CLAIMS_TOKEN"]),
)
