"""The routes behind the page's focus view."""

from fastapi import APIRouter

from cortex.settings import Settings


def router(settings: Settings) -> APIRouter:
    return APIRouter(prefix="/api/focus", tags=["Focus"])
