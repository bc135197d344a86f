"""What every kind of channel shares. Names load on first use, so that an agent without any pays nothing."""

from typing import TYPE_CHECKING

from bdk.lazy import exports

if TYPE_CHECKING:
    from bdk.channels.base import Caps as Caps
    from bdk.channels.base import Channel as Channel
    from bdk.channels.errors import RetryLaterError as RetryLaterError
    from bdk.channels.inbound import Action as Action
    from bdk.channels.inbound import Answer as Answer
    from bdk.channels.inbound import Delivery as Delivery
    from bdk.channels.inbound import Inbox as Inbox
    from bdk.channels.inbound import Message as Message
    from bdk.channels.inbound import Notice as Notice
    from bdk.channels.inbound import Stop as Stop
    from bdk.channels.markdown import split_markdown as split_markdown
    from bdk.channels.outbound import Outgoing as Outgoing
    from bdk.channels.outbound import Part as Part
    from bdk.channels.outbound import post as post
    from bdk.channels.web import Request as Request
    from bdk.channels.web import Response as Response
    from bdk.channels.webhook import WebhookChannel as WebhookChannel
    from bdk.channels.webhook import same as same

if not TYPE_CHECKING:
    __all__, __getattr__ = exports(
        __name__,
        {
            ".base": "Caps Channel",
            ".errors": "RetryLaterError",
            ".inbound": "Action Answer Delivery Inbox Message Notice Stop",
            ".markdown": "split_markdown",
            ".outbound": "Outgoing Part post",
            ".web": "Request Response",
            ".webhook": "WebhookChannel same",
        },
    )
