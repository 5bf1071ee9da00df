"""A module that will not stop when asked."""

import os
import signal
import time


def hang(marker: str) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.makedirs(marker)
    time.sleep(600)
