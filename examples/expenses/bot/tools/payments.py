import csv
from dataclasses import dataclass
from decimal import Decimal

from bdk import Context, ToolError, tool


@dataclass
class Row:
    number: int
    amount: Decimal


@tool(needs_approval=True)
async def reimburse(claim: str, rows: list[Row], ctx: Context) -> dict[str, str]:
    """Pay rows of a claim. A claim can be paid once.

    Args:
        claim: The file's name in claims/, without .csv.
        rows: The rows to pay, each with its amount as the file has it.
    """
    files = {file.stem: file for file in (ctx.workspace / "claims").glob("*.csv")}
    if claim not in files:
        raise ToolError(f"There is no such claim. The claims are: {', '.join(files)}.")
    lines = files[claim].read_text("utf-8-sig").splitlines()
    amounts = {int(line["row"]): Decimal(line["amount"]) for line in csv.DictReader(lines)}
    # The person approved these amounts, and the file may have been handed in again since.
    for row in rows:
        if amounts.get(row.number) != row.amount:
            raise ToolError(f"The claim has no row {row.number} of {row.amount}. Check it again.")
    total = sum(amounts[number] for number in {row.number for row in rows})
    payout = {"claim": claim, "claimant": ctx.principal, "amount": str(total)}
    if not await ctx.kv.set(f"payout/{claim}", payout, expect=0):
        raise ToolError("That claim has been paid already.")
    await ctx.artifacts.tag("payout", f"Claim {claim}", data=payout)
    return payout


@tool(effect="read")
async def list_payouts(ctx: Context) -> list[dict[str, str]]:
    """What has been paid. A claimant sees only their own."""
    payouts = [entry.value for entry in await ctx.kv.list("payout/")]
    is_claimant = ctx.session is not None and ctx.session.channel == "claims"
    return [payout for payout in payouts if not is_claimant or payout["claimant"] == ctx.principal]
