import random
import time
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from probtext.backends.workspace import Workspace


def test_concurrent_allocations_never_overlap():
    workspace = Workspace(limit_bytes=2**30, shared_bytes=12 * 3000)

    def check_allocation(number):
        document_count = random.Random(number).randrange(1, 70)  # some are larger than the whole buffer
        with workspace.allocate(document_count) as buffer:
            buffer[:] = number
            time.sleep(0.001)
            return len(buffer) >= (document_count + 1) ** 2 and np.all(buffer == number)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(check_allocation, range(300)))


def test_freed_memory_is_reused():
    workspace = Workspace(limit_bytes=2**30, shared_bytes=2**20)
    with workspace.allocate(50) as first, workspace.allocate(50) as second:
        assert not np.shares_memory(first, second)
    with workspace.allocate(60) as third:
        assert np.shares_memory(first, third)


def test_allocation_blocks_while_it_would_exceed_shared_bytes():
    workspace = Workspace(limit_bytes=2**30, shared_bytes=12 * 3000)

    def allocate_buffer():
        with workspace.allocate(40) as buffer:
            return len(buffer)

    with ThreadPoolExecutor(1) as pool:
        with workspace.allocate(40):
            future = pool.submit(allocate_buffer)
            assert not wait([future], timeout=0.05).done
        assert future.result() >= 41**2
