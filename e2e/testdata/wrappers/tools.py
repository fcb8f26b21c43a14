"""Calls wrapped tools of each kind, and prints what becomes of each call."""

import asyncio
import dataclasses
import decimal
import inspect
from concurrent.futures import ThreadPoolExecutor

from rlog import RecorderError, recorded


@dataclasses.dataclass
class Booking:
    id: str
    price: decimal.Decimal


@recorded(conversation=lambda: "chat-8", omit=["password"])
def book(to: str, seats: int = 1, password: str = "") -> dict:
    if to == "nowhere":
        raise ValueError("sold out")
    return {"booking": Booking(f"BK-{to}", decimal.Decimal("49.90")), "odd": float("nan")}


@recorded("wipe")
def wipe_all() -> str:
    return "wiped"


@recorded(on_wait=print)
async def refund(amount: int) -> str:
    return f"refunded {amount}"


@recorded()
async def slow(started: asyncio.Event) -> None:
    started.set()
    await asyncio.sleep(60)


def attempt(tool, *args, **kwargs) -> None:
    try:
        print(tool(*args, **kwargs))
    except (RecorderError, ValueError) as error:
        print(type(error).__name__, error)


async def main() -> None:
    print(await asyncio.gather(refund(502), refund(amount=602), return_exceptions=True))
    started = asyncio.Event()
    task = asyncio.create_task(slow(started))
    await asyncio.wait([task, asyncio.create_task(started.wait())], return_when=asyncio.FIRST_COMPLETED)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


print(list(inspect.signature(book).parameters))
with ThreadPoolExecutor(4) as threads:
    list(threads.map(lambda n: attempt(book, f"python{n}", password="hunter2"), range(8)))
attempt(book, to="nowhere")
attempt(wipe_all)
asyncio.run(main())
