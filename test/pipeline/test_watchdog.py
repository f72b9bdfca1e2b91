from zb_perception.pipeline.watchdog import Watchdog


def test_it_is_expired_until_fed_and_again_after_its_timeout():
    now_ns = [10**18]
    watchdog = Watchdog(0.5, lambda: now_ns[0])
    assert watchdog.expired
    watchdog.feed()
    now_ns[0] += 5 * 10**8 - 1
    assert not watchdog.expired
    now_ns[0] += 1
    assert watchdog.expired
    watchdog.timeout = 2
    assert not watchdog.expired
    watchdog.expire()
    assert watchdog.expired
