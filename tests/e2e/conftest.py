"""Fixtures that the end-to-end tests share."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from installation import Site
from scene import Scene
from synapse import Synapse


@pytest.fixture(scope="session")
def homeserver(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Synapse]:
    server = Synapse(tmp_path_factory.mktemp("synapse"))
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture
def scene(homeserver: Synapse, tmp_path: Path) -> Scene:
    """weftlog's account is invited, and has not joined."""
    alice, bot = homeserver.register("alice"), homeserver.register("gate")
    room = alice.create_room(bot)
    site = Site(tmp_path, alice.id, bot.room_config(room, tmp_path))
    return Scene(site, alice, bot, room)
