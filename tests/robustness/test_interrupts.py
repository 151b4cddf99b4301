"""Ctrl-C in the middle of every kind of long call."""

import json

from support import run_python


def test_ctrl_c_ends_each_call_early_and_the_next_call_works():
    printed = run_python(
        """
        import json, os, signal, workloads
        from long_calls import LONG_CALLS
        def press(number, frame):
            os.kill(os.getpid(), signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGVTALRM, press)
        def interrupted(name, call):
            began = os.times().user
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.25)
                call()
            except KeyboardInterrupt:
                return os.times().user - began
            raise AssertionError(f"{name} ran to its end")
        expected, seconds = workloads.digests(), {}
        for name, prepare in LONG_CALLS.items():
            call = prepare()
            # A virtual machine may charge a process for its own stalls, but not every time.
            for _ in range(3):
                seconds[name] = interrupted(name, call)
                if seconds[name] <= 1:
                    break
        assert workloads.digests() == expected
        print(json.dumps(seconds))
        """,
        COVARA_NUM_THREADS="2",
        OPENBLAS_NUM_THREADS="1",
    )
    # Each would take seconds. Processor time, since a busy machine stretches the clock's.
    assert {name: spent for name, spent in json.loads(printed).items() if spent > 1} == {}
