import os

if os.environ.get("CYGRAD_TEST_EMULATE") == "1":
    from tests.cuda import emulation

    emulation.install()
