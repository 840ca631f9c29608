"""Chips, and what the route code and the model of CANN say of a call on one."""
