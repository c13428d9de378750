"""Made-up ticks, calls and offenses. The same count and seed always give the same records."""

from blotter.tools.synthetic.city import offense_block, offenses
from blotter.tools.synthetic.columns import BLOCK
from blotter.tools.synthetic.feeds import call_block, tick_block

synthetic_offenses = offenses  # its name in the library

__all__ = ["BLOCK", "call_block", "offense_block", "offenses", "synthetic_offenses", "tick_block"]
