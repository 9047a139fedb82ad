"""The command's entry point."""

import gc


def start() -> None:
    # Imports leave many objects and no garbage. Searching them takes a fifth of a short run.
    gc.disable()
    from planewise.cli.main import build_app, main

    app = build_app()
    gc.freeze()
    gc.enable()
    try:
        main(app)
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
