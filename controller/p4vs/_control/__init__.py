"""The commands of the control socket, with Open vSwitch's names and, as far as they apply, its output."""
