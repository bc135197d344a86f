from bdk import on


@on("approval.resolved")
async def keep_verdict(event, ctx):
    await ctx.kv.set(f"verdict/{event.session_id}/{event.index}", {"at": event.at, **event.data})
