"""Lets torchair be imported without CANN."""

import sys
from unittest import mock


def mock_binary():
    """torchair's binary part needs the graph engine. Building a graph does not."""
    sys.modules["torchair.core._torchair"] = mock.MagicMock(TorchNpuGraphBase=mock.MagicMock)
