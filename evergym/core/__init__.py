"""The contracts that environments and algorithms implement, and the checks that they share."""
