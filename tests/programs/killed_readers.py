"""A trainer and its workers read until they are killed, and the trainer kills workers at random.

Reader N reads `data/N`, and after each call has returned, counts it in the file `done`.
"""

import ctypes
import itertools
import mmap
import os
import random
import signal
import sys
import time

import stepscope

PR_SET_PDEATHSIG = 1
KILLS, WORKERS = int(sys.argv[1]), 2
random.seed(int(sys.argv[2]))
with open("done", "r+b") as counters:
    done = memoryview(mmap.mmap(counters.fileno(), 0)).cast("q")


def reads(reader):
    """Of 10 bytes each, in short runs."""
    file = os.open(f"data/{reader}", os.O_RDONLY)
    for call in itertools.count():
        os.pread(file, 10, (call // 3 * 70 + call % 3 * 10) % 900)
        done[reader] += 1
        yield


def start_worker(reader):
    trainer = os.getpid()
    if pid := os.fork():
        return pid
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    for _ in reads(reader) if os.getppid() == trainer else ():
        pass
    os._exit(0)


workers = [start_worker(1 + index) for index in range(WORKERS)]
kills, next_kill = 0, 0.0
for call, _ in enumerate(reads(0)):
    if call % 2000 == 0:
        stepscope.step()
    if kills < KILLS and time.monotonic() > next_kill:
        victim = workers.pop(random.randrange(WORKERS))
        os.kill(victim, random.choice([signal.SIGKILL, signal.SIGTERM]))
        os.waitpid(victim, 0)
        kills, next_kill = kills + 1, time.monotonic() + random.uniform(0, 0.4)
        workers.append(start_worker(WORKERS + kills))
        if kills == KILLS:
            print(os.getpid(), flush=True)
