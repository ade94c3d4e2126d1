"""Use a page's chart as a reader does: with a finger on a touch screen, or else with the mouse."""

import numpy as np


def wait_until(page, expression):
    """Wait as Playwright's `wait_for_function` does, which the pages' security policy forbids."""
    page.evaluate(
        f"""async () => {{
        for (let frame = 0; !({expression}); frame++) {{
          if (frame > 1000) throw new Error("It never came true.");
          await new Promise(requestAnimationFrame);
        }}}}"""
    )


class Chart:
    def __init__(self, page, selector):
        self.page, self.host = page, page.locator(selector)
        self.readout, self.stage = self.host.locator(".readout"), self.host.locator(".stage")
        self.has_touch = page.evaluate("navigator.maxTouchPoints > 0")

    def ask(self, expression):
        """Evaluate JavaScript that may name `chart` and its Bokeh `plot`, once it is drawn."""
        return self.host.evaluate(
            f"async ({{ chart }}) => {{ await chart.drawn; await chart.view.ready; "
            f"const {{ plot }} = chart; return {expression}; }}"
        )

    def span(self):
        return self.ask("[plot.x_range.start, plot.x_range.end]")

    def pick(self, x, y):
        """Tap or click a place that is given in the plot's units."""
        position = dict(zip("xy", self.ask(f"chart.toPixels({x}, {y})"), strict=True))
        (self.stage.tap if self.has_touch else self.stage.click)(position=position)

    def drag(self, start, end):
        """Drag between two places that are given as shares of the chart's width and height."""
        self.stage.scroll_into_view_if_needed()
        box = self.stage.bounding_box()
        path = np.linspace(start, end, 6) * [box["width"], box["height"]] + [box["x"], box["y"]]
        if self.has_touch:
            browser = self.page.context.new_cdp_session(self.page)
            for at, (x, y) in enumerate(path.tolist()):
                touch = {
                    "type": "touchMove" if at else "touchStart",
                    "touchPoints": [{"x": x, "y": y}],
                }
                browser.send("Input.dispatchTouchEvent", touch)
            browser.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        else:
            self.page.mouse.move(*path[0])
            self.page.mouse.down()
            self.page.mouse.move(*path[-1], steps=5)
            self.page.mouse.up()
