"""Every tuning constant of `targets`, with its reason. What a user may change is in `settings.py`.

A name ends in its unit. PX are pixels of disparity, and SLACKS are multiples of the usual error of a network's mask.
CELLS are those of the grid on which free space is judged. A SHARE is from 0 to 1, and a RATIO is of two lengths.
"""

# The sensor
DISPARITY_NOISE_PX = 0.2  # The deviation of one reading of a semi-global matcher on bark.
DISPARITY_BIAS_PX = 0.075  # The part that neighbouring readings share, as the matcher locks to whole pixels.
DEPTH_FLOOR_M = 0.0007  # Rough bark and whole millimetres, which no range removes.
NON_STEREO_PX_M = 40.0  # Focal length times baseline of the stereo camera that stands in for any other kind.
SIGMAS = 2.5  # Two values that are more deviations apart than this are not the same.
LATTICE_SHARE = 0.5  # Depth in which fewer readings than this have a neighbour is a lattice, and is filled in.
MASK_SLACK_SHARE = 1 / 320  # The usual error of a mask's edge, of the image's long side: half a cell of the network.
MAX_OFFSET_SLACKS = 1.3  # Depth that lies further beside the wood than this is not registered to colour.

# Cylinders
MIN_MASK_PIXELS = 12  # A smaller mask has no direction.
STRETCH_M = 0.065  # Wood is straight over this length.
STRETCH_WIDTHS = 6.0  # A thick branch is straight for longer, and needs that to show its direction.
STRETCH_SLACKS = 24.0  # Far wood needs this many pixels to average its depth over.
MIN_EDGE_SHARE = 0.2  # Of a stretch, the part on which an edge must be seen.
MIN_READ_SHARE = 0.2  # Of a stretch, the part on which depth must stand out and agree.
EDGE_SEARCH_SLACKS = 0.75  # How far the colour image may move a mask's edge.
BLEED_SLACKS = 1.7  # How far a matching window spreads a near surface over the background.
MIN_VIEW_DEGREES = 25.0  # Wood that points more nearly at the camera shows no length.
NOMINAL_DIAMETER_M = 0.01  # With no depth, a branch is taken to be this thick.

# Forks
REACH_SLACKS = 5.0  # The gap that masks may leave between a branch and its parent.
MIN_FORK_DEGREES = 9.0  # At less, two axes have no clear meeting point.
MIN_GIRTH_RATIO = 0.7  # A parent is at least this thick against its branch, and a tip is thinner against its base.
MAX_MISS_RATIO = 0.55  # The axes of a fork meet. Those of touching wood miss by the sum of their radii.
PROBE_M = 0.015  # The length of wood that is looked for beyond a parent, and about a cut.
MIN_SEEN_SHARE = 0.65  # Of that length, the part that must show.
MAX_EXTRA_STUB_M = 0.08  # A fork that needs more to fit a blade is not cut.

# Errors of a cut
EDGE_ERROR_PIXELS = 0.2  # Of a centre line from a true mask.
NETWORK_ERROR_RATIO = 1.7  # How much more a network's mask errs, in much the same way from frame to frame.
BEND_SHARE = 0.65  # Of the gap between a coarse centre line and its straight stretch, what is the stretch's error.
BEND_RADIANS = 0.04  # How far real wood strays from a straight stretch.

# Pruning rules. The angles are those of pruning guides, which call a shoot upright within 30° and a crotch narrow.
HABIT_M = 0.2  # A shoot's habit is judged by this much of its length.
UPRIGHT_DEGREES = 30.0  # From the vertical, beyond which `upright` is doubted.
NARROW_DEGREES = 40.0  # From its rival, beyond which `competitive` is doubted.
CONTRADICTION_DEGREES = 15.0  # This far beyond either, the class is contradicted.
MIN_LEAN_DEGREES = 10.0  # A limb nearer to level or to vertical does not show where the tree's centre is.
SPUR_DIAMETER_M = 0.008  # Wood that is thinner than this, and...
SPUR_LENGTH_M = 0.17  # ...shorter than this, may be a fruiting spur.
SAME_FORK_M = 0.06  # Branches whose bases are nearer than this share a fork.
SAME_WOOD_DEGREES = 15.0  # Two cuts that are in line within this are on one branch.

# Clusters
MIN_CLUSTER_RADIUS_M = 0.018  # A smaller mask may be one lobe of a cluster. Under half of this, it is a scrap.
MAX_CLUSTER_RADIUS_M = 0.2  # More is a mask that has spilt.
MIN_LAYER_SHARE = 0.7  # Of a mask's readings in range, what one ball of berries must hold.
MIN_COVER_SHARE = 0.3  # Of its outline's area and spread, the same. Less is depth that bleeds from a leaf or a twig.
BERRY_M = 0.003  # The radius at which berries make a cluster grainy.
MIN_GRAIN_SHARE = 0.04  # Their least contrast against the brightness. A leaf is smoother.
SURFACE_QUANTILE = 0.16  # Wrong readings, and berries within a cluster, lie behind a surface. So it is a low quantile.
MAX_HIDDEN_SHARE = 0.35  # Of the outline, beyond which the centre cannot be told.
CENTRE_ERROR_RATIO = 0.09  # The deviation of the centre across the view, against the radius. Along it, twice that.
STALK_REACH_M = 0.025  # How far from a cluster the mask of its twig may end.

# Free space
CELL_RADIANS = 0.0032  # The grid's step. A 2 mm wire at 0.8 m still fills most of a cell.
SPECK_CELLS = 4  # Fewer in the way are noise.
BLOB_CELLS = 30  # A hole, or a patch of near readings on the background's colour, up to this area is a matcher's slip.
MAX_SHADOW_RADIANS = 0.1  # The widest hole that wood's stereo shadow explains. Colour cannot clear a wider one.
BACKGROUND_SHARE = 0.8  # A colour is the background's if this much of what has it is known to be far.
SKY_BRIGHTNESS = 150  # Of 255, in blue. A darker sky cannot be told from something smooth that is too near.
SKY_CONTRAST = 10  # Of 255. Sky changes by less between neighbouring cells.
RIDGE_CONTRAST = 7.0  # Of 255. A wire differs by more from both its sides.
RIDGE_RATIO = 2.2  # And by this many times the texture around it, which leaves a ridge in a tenth of all cells.
LINE_CELLS = 28  # A run of ridges this long is thin structure, and not texture.
LINE_GAP_COST = 0.7  # What a cell with no ridge takes off that run.
LINE_BEND_COST = 2.0  # What a sidestep takes off it.
LINE_HIDDEN_COST = 0.1  # What a cell of masked wood takes off it, so that a wire runs on behind a branch.
LEVEL_DEGREES = 20.0  # A matcher may miss a line that lies nearer than this to its baseline.
TRELLIS_SHARE = 0.15  # A level line with ridges over this much of the image, beyond chance, runs right across it.
THICKNESS_M = 0.024  # A camera sees the front of a hose, and the rest lies behind.
THORN_M = 0.016  # What ends this near the bark is a thorn, or a stray berry.
OVERSHOOT_M = 0.005  # How far the jaws reach past the branch.
TURN_DEGREES = 15.0  # The step between the ways that are tried, up to five on each side.
VIEWPOINT_M = 0.012  # A frame from this far away is another view.
VIEW_SECONDS = 2.0  # For how long another view counts.
MATCH_RATIO = 0.45  # Two frames show the same background if they differ by less, against a shift of two cells.

# Tracking
MIN_BOX_IOU = 0.25  # For a detection to keep its id from the image alone.
BOX_FRAMES = 10  # For how long a detection that has gone keeps that id.
GATE_M = 0.02  # How far a sighting may lie from its track. Along a branch, or if the track is decided, 2.5 times that.
GATE_DEGREES = 30.0  # How far its axis may have turned.
SIGHTINGS = 8  # The frames over which a track is confirmed, and its motion measured.
MAX_OBJECTION_SHARE = 0.4  # Of those, how many may have spoken against the target.
LISTED_SECONDS = 2.0  # For how long a stale track is still listed.
REMEMBER_SECONDS = 30.0  # For how long a track that was never offered keeps its id.
MAX_TRACKS = 5000  # A day's work on one reset.
MAX_DRIFT_M_S = 0.04  # A scene that slides faster in the world frame has a wrong pose, or is blowing about.
