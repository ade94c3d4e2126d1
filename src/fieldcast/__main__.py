"""The command's entry point. It is ready for Ctrl-C before anything slow is imported."""

import atexit
import gc
import signal
import sys


def main() -> None:
    """Run the command. After Ctrl-C it exits with 130, whatever error the interruption became."""
    is_interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    # Looking for garbage among the libraries' own objects would take a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        from fieldcast.cli import main as commands

        commands.main()
    except BaseException:
        # A library that is interrupted while it loads may raise an ImportError.
        if not is_interrupted:
            raise
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":  # local workers import this module again
    main()
