from dataclasses import dataclass

from bdk.channels import Message
from bdk_channels import Bearer, CustomChannel

channel = CustomChannel(auth=Bearer("CLAIMS_TOKEN"), description="Claims from the expense form.")


@dataclass
class Claim:
    claimant: str
    csv: str


@channel.on_post("/{number}")
def submit(number: int, body: Claim):
    """Hand in a claim."""
    path = f"claims/{number}.csv"
    # Not shared, so that what the agent remembers of a claimant carries over to their next claim.
    return Message(
        f"Please handle {path}", conversation=str(number), principal=body.claimant, shared=False, files={path: body.csv}
    )
