"""The classes that give targets. A model may know any of them, and others too."""

CLUSTER, RETAINED = "cluster", "retained"
INTERFERING = ("upright", "centripetal", "competitive")
BRANCHES = (RETAINED, *INTERFERING)
CLASSES = (CLUSTER, *BRANCHES)
