"""Headless Chromium, which can reach nothing but loopback."""

from selenium import webdriver

from tests import needs


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = needs.program("chromium", "chromium")
    for flag in ("headless", "no-sandbox", "no-proxy-server", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(needs.program("chromedriver", "chromium-driver")))
