"""Every tuning constant of `loop`, with its reason. Names end in their units, as in `targets/thresholds.py`."""

# The hand-eye and timing check
KEYFRAME_SECONDS = 0.3  # The least time between two frames whose wood is measured, which bounds the cost.
KEYFRAME_M = 0.015  # A frame tells nothing new unless its view of the tree has moved by this much.
KEYFRAMES = 16  # Fitted together. The cost grows with the cube of this.
KEYFRAME_STRETCHES = 48  # Of wood, measured in each. A dozen branches fix a pose.
WORK_RANGE_M = 0.5  # The usual distance to the wood, at which a turn is compared with a shift.
VELOCITY_SECONDS = 0.5  # Frames that are further apart do not give the camera's velocity.
SAME_STRETCH_M = 0.03  # How far a wrong pose may move wood between two keyframes. Branches stand further apart.
GOOD_MOUNT_M = 0.0007  # The deviation, on each axis, of a good calibration and of the depth's own bias.
GOOD_MOUNT_DEGREES = 0.07  # The same in angle.
GOOD_DELAY_SECONDS = 0.002  # The same in time: a fraction of an exposure, or of a joint state's period.
POSE_NOISE_M = 0.0003  # By how much a whole frame is misplaced at random, by the arm's play and the matcher's bias.
SWAY_SECONDS = (0.1, 0.6, 3.0)  # For how long the wood may keep its displacement: in a flutter, a swing or a drift.
SWAY_M = (0.001, 0.003, 0.01, 0.03)  # The sizes of it that are tried, from a breath to a base that drives.
SWAY_TURN_RATIO = 0.5  # Wood sways about a foot that is twice as far from it as the camera is.
SAME_WIND_FITS = 3  # Fits that share one wind, so that a gust which mimics an error is shown up by the next.
NOTICE_LOG_ODDS = 6.0  # An error is noticed when it explains the wood 400 times better than any sway does.

# Claims
NEAR_M = 0.25  # Stereo cameras for this range measure no nearer, whether or not a preset says so.
NEAR_RATIO = 1.25  # Wood slants, so parts of it are too near to measure before the target itself is.
REFERENCE_M = 0.02  # A frame is compared with an earlier one from at most about twice this far away.
LOOKING_DEGREES = 40.0  # A camera beside a tool has the target no further from its axis. Beyond that it looks away.
PATCH_M = 0.055  # The wood within this distance of a cut is followed from frame to frame.
BLUR_CELLS = 1.3  # Finer detail than this, such as the glint of a berry, changes with every step of the camera.
PATCH_POINTS = 200  # Enough to find its shift to a millimetre.
SEARCH_M = 0.01  # How far it is looked for, in steps of a tenth of this. Beyond that it is lost.
SHIFT_COST_PER_M = 10.0  # Added to a mismatch of 0 to 1, so that of two shifts that fit alike the smaller is taken.
BETTER_RATIO = 0.7  # A shift must leave less than this much of the mismatch. A new angle of view alone gains less.
MAX_MISMATCH_RATIO = 1.5  # Wood whose colour is further off, against what light explains, has gone or is covered.
DENSE_SHARE = 0.8  # With fewer readings, those that are left are too one-sided to show a change of range.
MIN_SHOWN_SHARE = 0.4  # Of a patch, the part that must be in view, and the part that must have depth to be measured.
POSE_DRIFT_RATIO = 0.01  # Still wood seems to move by this much of the camera's travel, at half a degree of error.
BLIND_DRIFT_M_S = 0.001  # How fast the deviation of a blind target grows, as the arm and the wood creep.
BRIGHTNESS_LOG = 0.4  # The change in log brightness that shade explains.
HUE_LOG = 0.1  # The change in the log ratio of two colours that noise and compression explain.
SAME_PLACE_CELLS = 7  # A cell is compared with whatever an earlier frame has in a square of this many.
MAX_GAIN_LOG = 0.2  # The change of a whole image that automatic exposure explains.
NEW_COLOUR_CELLS = 40  # A smaller change of colour alone is a glint or a thorn. A fingertip at 0.5 m is twice this.
NEW_COLOUR_M2 = 4e-5  # From near by, a smaller one is background that wood has uncovered. A fingertip is five times it.
NEW_DEPTH_CELLS = 250  # A matcher invents patches of up to this many near readings, where colour has not changed.
OBSTACLE_CELLS = 12  # It rarely invents as many as this in the same place in two frames.
BEHIND_SHARE = 0.75  # A change of colour is behind the way if this much of it is measured there.

# The check of the work
CHECK_FROM_M = 0.012  # A stub may seem to reach this far beyond the cut, by the arm's error and the matcher's window.
CHECK_TO_M = 0.045  # A branch runs straight for this far beyond it.
PLACE_ERROR_M = 0.004  # How far wood may seem to lie from where an earlier view put it.
MIN_FREE_SHARE = 0.7  # Of the rays across a branch's place, those that must be seen to pass.
MIN_BERRY_SHARE = 0.25  # A loose cluster stops this many of the rays through its place. Its stalk alone stops fewer.

# Next views
VIEW_MEMORY_SECONDS = 60.0  # For how long a place that was seen to be free, or that the camera held, may be proposed.
WIDE_FRAMES = 5  # The frames that are kept for that, each from a place of its own.
WIDE_FRAME_M = 0.08  # How far apart they are. Nearer frames show the same space.
TRAIL_POSES = 256  # The camera's earlier poses that are kept: several metres of travel.
TRAIL_M = 0.02  # How far apart they are. Here and above, a turn counts by how far it moves a point at WORK_RANGE_M.
LENS_M = 0.008  # The space about the lens that must have been seen to be free. A whole housing hardly ever is.
MAX_DOUBTS = 16  # The withheld targets that get a view in one call, the nearest first. This bounds its time.
MAX_PLACES_ASKED = 50  # For each of them, the most places whose free space is asked for.
BASE_BEYOND_M = 0.04  # How far outside the image a fork is looked for.
FOCUS_M = 0.05  # How far along a shoot a view aims, so that both its fork and its first 20 cm show.
ROOM_M = 0.2  # What lies nearer the lens than this gives no depth, and may touch a tool on the same wrist.
BACKDROP_DEGREES = 14.0  # The part of the background that lies behind the tool's way.
HOLE_SHARE = 0.05  # With this much of it unread, the way is seldom seen to be free.
VIEW_MARGIN_M = 0.12  # The best range is this much more than the least at which the tool's whole way is measured.
RANGE_LOG = 0.45  # The change in log range from the best, at which a view is a third as likely to settle a doubt.
SIGHT_AREA_M2 = 0.0006  # So is it if this much lies in the line of sight, or too near the lens: a small leaf.
TRAVEL_M = 0.7  # And if it is this far away, where the present frame shows little of what is in the way.
TILT_DEGREES = 35.0  # And, for a cut, if the camera is rolled or pitched by this much.
ROLL_DEGREES = 25.0  # The roll that is proposed: just enough to show a level wire to the matcher.
MAX_ORBIT_DEGREES = 45.0  # Further round a target, the frame does not show what would be in the line of sight.
SAME_VIEW_DEGREES = 9.0  # A view whose direction differs by less from one that failed is likely to fail too.
SAME_ROLL_DEGREES = 40.0  # The same for its roll.
SAME_RANGE_LOG = 0.3  # The same for its range.
AIMED_DEGREES = 3.0  # A pose that points this near a target was an attempt at it.
RETRY_SHARE = 0.75  # What each attempt that failed leaves of the chance, so that the list runs dry.
MIN_CHANCE_SHARE = 0.01  # A view that is less likely to settle its target is not worth the move.
SETTLED_SHARES = {  # The refusals that a view can lift, and roughly how often an ideal one does on generated trees.
    "unconfirmed": 0.6,
    "camera_too_fast": 0.6,
    "approach_unseen": 0.5,
    "no_approach": 0.3,
    "out_of_range": 0.3,
    "partly_hidden": 0.3,
    "ambiguous": 0.3,
    "misregistered": 0.3,
    "poor_depth": 0.2,
    "class_unsure": 0.15,
    "base_out_of_view": 0.15,
    "base_hidden": 0.1,
}
