"""A recolouring service that takes and returns bytes.

pip install fastapi uvicorn && uvicorn service:app --app-dir examples
curl --data-binary @photo.jpg -o out.jpg 'localhost:8000/recolor?to=2e3440,88c0d0&strength=0.8'
"""

import asyncio
from typing import Annotated, Literal

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

import huegen

# Together these bound the memory: uploads that wait, and pictures that are being worked on.
MAX_UPLOAD_BYTES, MAX_REQUESTS = 30_000_000, 16
MAX_PIXELS, MAX_WORKING = 50_000_000, 2
UPLOAD_SECONDS = 60
# huegen takes any other text for a path, and a client must never get to name one.
COLOURS = "^[0-9a-fA-F]{6}(,[0-9a-fA-F]{6}){0,31}$"

app = FastAPI()
admitted, working = asyncio.Semaphore(MAX_REQUESTS), asyncio.Semaphore(MAX_WORKING)


@app.post("/recolor")
async def recolor(
    request: Request,
    to: Annotated[str, Query(pattern=COLOURS)],
    strength: Annotated[float, Query(ge=0, le=2)] = 1.0,
    format: Literal["jpeg", "png", "webp"] = "jpeg",
) -> Response:
    if admitted.locked():
        raise HTTPException(503, "The service is busy.", {"Retry-After": "1"})
    async with admitted:
        try:
            upload = await asyncio.wait_for(read_upload(request), UPLOAD_SECONDS)
            async with working:
                result = await run_in_threadpool(recolor_bytes, upload, f"#{to}", strength, format)
        except asyncio.TimeoutError as error:
            raise HTTPException(408, "The upload took too long.") from error
        except huegen.HuegenError as error:
            raise HTTPException(422, str(error)) from error
    return Response(result, media_type=f"image/{format}")


async def read_upload(request: Request) -> bytearray:
    """Counted as it comes, since a client need not state its length."""
    upload = bytearray()
    async for chunk in request.stream():
        upload += chunk
        if len(upload) > MAX_UPLOAD_BYTES:
            raise HTTPException(413, f"The upload is larger than {MAX_UPLOAD_BYTES:,} bytes.")
    return upload


def recolor_bytes(upload: bytearray, colours: str, strength: float, format: str) -> bytes:
    photo = huegen.Picture.open(upload, max_pixels=MAX_PIXELS)
    return huegen.recolor(photo, to=colours, strength=strength).to_bytes(format)
