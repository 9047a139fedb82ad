"""The command's entry point."""

import gc


def start() -> None:
    # Imports leave many objects and no garbage. Searching them takes a fifth of a short run.
    gc.set_threshold(100_000)
    from planewise.cli.main import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
