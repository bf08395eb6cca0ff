"""What the agent can do in the greenhouse."""

from agents import FunctionTool, function_tool


def greenhouse_tools(log: list[list[str | int]]) -> dict[str, FunctionTool]:
    """Each tool adds what it did to `log`."""

    @function_tool
    def water_bed(bed: str, litres: int) -> str:
        """Water one bed."""
        log.append(["water_bed", bed, litres])
        return f"Watered {bed}."

    @function_tool
    def set_temperature(house: str, degrees: int) -> str:
        """Set the temperature of one house."""
        log.append(["set_temperature", house, degrees])
        return f"Set {house}."

    @function_tool
    def order_seeds(item: str, packets: int) -> str:
        """Order packets of seeds."""
        log.append(["order_seeds", item, packets])
        return f"Ordered {item}."

    return {tool.name: tool for tool in (water_bed, set_temperature, order_seeds)}
