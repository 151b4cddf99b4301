"""Ctrl-C in the middle of every kind of long call. benches/interrupts.py times it."""

from support import needs_posix, run_python


@needs_posix
def test_each_long_call_heeds_ctrl_c_and_the_next_call_works():
    run_python(
        """
        import signal, workloads
        from long_calls import LONG_CALLS
        def press(number, frame):
            # Python runs a handler twice at one instruction only if the core looks for signals.
            # A call that is a loop in Python gives it many turns in different places.
            places.append((frame, frame.f_lasti))
            if places[-2:-1] == places[-1:] or len(places) == 50:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
                raise KeyboardInterrupt
        signal.signal(signal.SIGVTALRM, press)
        expected = workloads.digests()
        for name, prepare in LONG_CALLS.items():
            call, places = prepare(), []
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)
                call()
            except KeyboardInterrupt:
                continue
            raise AssertionError(f"{name} ran to its end")
        assert workloads.digests() == expected
        """,
        COVARA_NUM_THREADS="2",
        OPENBLAS_NUM_THREADS="1",
    )
