import pytest
from conftest import python

from acf_jax.training.devices import device_count

DEVICES = """
import jax, acf, common
from acf_jax.training import devices
devices.usable_cores = lambda: [0, 1]
{before}
common.command(lambda args: print(jax.local_device_count("cpu")), acf.Args)
"""


@pytest.mark.parametrize(
    ("seeds", "available", "devices"),
    [(5, 2, 5), (12, 2, 2), (5, 16, 5), (10, 4, 5), (2**31 - 1, 2, 2)],
)
def test_devices_fill_the_cores_with_equal_shares_where_they_can(seeds, available, devices):
    assert device_count(seeds, available) == devices
    assert device_count(seeds=seeds, cores=available) == devices  # the released names


@pytest.mark.parametrize(
    ("seeds", "before", "variables", "devices"),
    [
        (3, "", {}, 3),
        (0, "", {}, 1),
        (3, "jax.devices()", {}, 1),
        (3, "", {"JAX_NUM_CPU_DEVICES": "1"}, 1),
        (3, "", {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}, 2),
    ],
)
def test_a_command_splits_the_cpu_unless_that_is_settled(seeds, before, variables, devices):
    done = python("-c", DEVICES.format(before=before), "--num-seeds", seeds, **variables)
    assert done.stdout == f"{devices}\n", done.stderr
