"""Evidence about a number: views of how it differs from what its model expected."""

import numpy as np

from predinf_stream.detect import calibration
from predinf_stream.detect.calibration import BLOCK, close_block, excess, note_size, vote
from predinf_stream.forecast.linear import LAGS, robust_mean
from predinf_stream.forecast.smooth import Expectation
from predinf_stream.kernel import Record, Records, subkernel
from predinf_stream.state.records import layout

(
    ERROR,  # of the linear forecast
    ERRORS,
    LONG_ERRORS,
    SMOOTHNESS,
    STUCK,
    HIGH,
    LOW,
    HIGH_MEAN,
    LOW_MEAN,
    HIGH_DRIFT,
    LOW_DRIFT,
    OFF_DAY,  # outside the range of this time of day
    DAY_JUMP,  # a sudden change in the distance from the usual day
    NEW_VALUE,  # This and the rest are distances from the likest earlier stretch.
    SHORT_SHAPE,
    SHAPE,
    LONG_SHAPE,
) = range(17)
LENGTHS = (1, 16, 64, 16, 1, 1, 1, 16, 16, 128, 128, 8, 8, 1, 4, 64, 256)  # in readings
# No bar is lower than so many of the sensor's steps, so that a step or two is no news.
LEAST_STEPS = (2.0, 0.5, 0.25, 0.0, 0.0, *[2.0] * 10, 1.0, 1.0)
VIEWS = len(LENGTHS)
SHORT = 4  # Views up to this length show a fault, and its end, at once.
RUN_FLOOR = 8
TINY = 1e-35  # A size of nothing, as 0 stands for no size at all.

ENOUGH = 3.2  # votes
DWELLING_FACTOR, DWELLING_SHARE = 1.75, 0.45  # What people switch is rarely the same twice.
LEAST_SPREAD, LEAST_LEVEL_SPREAD = 0.1, 0.2
# A wide spread is real bursts, which are worth telling of, unless the readings are independent.
# Then a heavy tail widens every view, since all of them will see each long draw at once.
WIDEST_SPREAD, WIDEST_NOISE_SPREAD, HEAVY_TAIL = 0.1, 0.2, 1.5
NOVEL = 0.1  # Less novelty than this is trouble that has been seen before.
LEVEL_FLOOR = 0.5  # mean deviations
WITHIN_CHANCE, FAR_OUT = 5.0, 6.5  # mean deviations; slow normal noise reaches the first
# A level that moves slowly takes long to show its range. Spreads widen by the first of these if
# it wanders for long, and by the second over the stream's days if it is merely smooth.
WANDER, YOUNG_WANDER = 0.5, 2.0
MEMORY, DAY_MEMORY = 5000, 30  # readings

NUMBERS = layout(
    n="i8",
    counter="i8",
    after_gap="i8",
    unsettled="i8",  # Readings until the linear forecast has all its terms again.
    reach="i8",  # The longest view that keeps the present episode going.
    trusted_from="f8",  # Until then on the detector's clock, nothing within `extremes` alarms.
    reported="f8",  # The last reading as it came: for a counter, its total.
    step="f8",
    digit="f8",  # The last decimal place in use.
    least_step="f8",
    average="f8",
    centre="f8",  # Levels are measured from here. It follows the average in steps.
    deviations="4f8",  # from the mean, of each level's view; and of a reading from the usual day
    variance="f8",
    heavy_tail="f8",
    day_readings="i8",  # since a gap
    day_offset="f8",
    # For reasons: each level's highest and negated lowest, of all blocks but the last two, which
    # follow.
    extremes="(3,6)f8",
    run="i8",
    repeats="f8",  # The share of readings that equal the last, or that the modes explain.
    side="f8",  # of the centre; then the means of it and of its product with the last
    mean_side="f8",
    same_side="f8",
    off_day="(4,2)f8",  # A quick and a slow mean, less each usual value and less none.
    means=f"{VIEWS}f8",  # Moving averages, by view,
    means_before=f"{VIEWS}f8",  # and as they were before the present episode.
    muted=f"{VIEWS}i8",  # Readings for which a view still holds an episode that is over.
    sizes=f"{VIEWS}f8",  # 0 where a view has nothing to say.
    records=f"(2,{VIEWS})f8",  # The largest sizes, alarms included: by the last block, and now.
    in_block="i8",
    value="f8",  # The rest are for the reason.
    last="f8",
    expected="f8",
    low="f8",
    high="f8",
)


@subkernel
def resolution(numbers: Record, reported: float) -> float:
    """The sensor's smallest step. Until it has shown a small one, that is its last digit."""
    step = abs(reported - numbers.reported)
    if not numbers.n:
        numbers.digit = 1.0
    elif step:
        numbers.least_step = min(numbers.least_step or step, step)
    numbers.reported, size = reported, abs(reported)
    while numbers.digit > 1e-9 * size > 0:
        steps = size / numbers.digit
        if steps > 0.5 and abs(steps - np.rint(steps)) < 1e-4:
            break
        numbers.digit /= 10
    assumed = max(numbers.digit, size / 50)
    return float(min(numbers.least_step or assumed, assumed))


@subkernel
def _average(numbers: Record, view: int, value: float) -> float:
    mean = numbers.means[view] + (value - numbers.means[view]) / min(numbers.n, LENGTHS[view])
    numbers.means[view] = mean if abs(mean) > 1e-100 else 0.0
    return float(mean)


@subkernel
def _level_floor(numbers: Record, view: int) -> float:
    return float(LEVEL_FLOOR * numbers.deviations[(view - HIGH) // 2] + TINY)


@subkernel
def _forget_extremes(numbers: Record, level: float) -> None:
    for stage in range(3):
        for i in range(6):
            numbers.extremes[stage, i] = -level if i % 2 else level


@subkernel
def measure(numbers: Record, value: float, seen: Expectation, step: float, follows: bool) -> None:
    """Fill `sizes`. `step` is the sensor's smallest."""
    numbers.n = max(numbers.n, 0) + 1
    if numbers.n == 1:
        numbers.centre = numbers.average = value
        _forget_extremes(numbers, value)
    numbers.value, numbers.last, numbers.expected = value, seen.last, seen.expected
    sizes, usual, numbers.step = numbers.sizes, seen.usual_error, step
    sizes[:] = 0.0
    if not follows:  # What the readings did in a gap is no jump, and no shape.
        numbers.day_readings = 0
        for view in range(SHORT_SHAPE, VIEWS):
            numbers.muted[view] = LENGTHS[view]
    numbers.unsettled = max(numbers.unsettled - 1, 0) if follows else LAGS
    if not numbers.unsettled:
        error = abs(seen.linear_error)
        errors = _average(numbers, ERRORS, error)
        sizes[ERROR], sizes[ERRORS] = error + TINY, errors + TINY
        sizes[LONG_ERRORS] = _average(numbers, LONG_ERRORS, error) + TINY
        sizes[SMOOTHNESS] = (usual + step) / (errors + 0.02 * usual + step)
    numbers.run = numbers.run + 1 if value == seen.last else 0
    sizes[STUCK] = numbers.run + RUN_FLOOR
    for view in (HIGH, HIGH_MEAN, HIGH_DRIFT):
        offset = _average(numbers, view, value) - numbers.centre
        floor = _level_floor(numbers, view)
        sizes[view], sizes[view + 1] = max(offset, floor), max(-offset, floor)
    if not np.isnan(seen.low):
        _measure_day(numbers, value, seen)
    for i in range(len(seen.nearest)):
        if seen.nearest[i] >= 0:
            distance = seen.nearest[i] + (usual / 2 + numbers.deviations[0] / 8 if i < 2 else 0.0)
            sizes[NEW_VALUE + i] = distance + TINY
    for view in range(VIEWS):
        if numbers.n < LENGTHS[view] or numbers.muted[view] > 0:
            sizes[view] = 0.0
            numbers.muted[view] = max(numbers.muted[view] - 1, 0)


@subkernel
def _measure_day(numbers: Record, value: float, seen: Expectation) -> None:
    numbers.low, numbers.high = seen.low, seen.high
    numbers.day_offset = abs(value - seen.usual[1])
    outside = _average(numbers, OFF_DAY, max(value - seen.high, seen.low - value, 0.0))
    numbers.sizes[OFF_DAY] = outside + seen.usual_error / 2 + TINY
    least, numbers.day_readings = np.inf, max(numbers.day_readings, 0) + 1
    for shift in range(4):
        offset, means = value - (seen.usual[shift] if shift < 3 else 0.0), numbers.off_day[shift]
        if numbers.day_readings == 1:
            means[0] = means[1] = offset
        means[0] += (offset - means[0]) / 2 + 1e-200
        least = min(least, abs(means[0] - means[1]))
        means[1] += (offset - means[1]) / DAY_MEMORY + 1e-200
    numbers.sizes[DAY_JUMP] = least + TINY


@subkernel
def _independent(numbers: Record) -> bool:
    bias = numbers.mean_side**2
    return bool(numbers.same_side - bias < (0.05 + 2 / np.sqrt(numbers.n)) * (1 - bias))


@subkernel
def dwells(numbers: Record) -> bool:
    return bool(numbers.repeats > DWELLING_SHARE)


@subkernel
def rests_at_bound(numbers: Record, lead: int) -> bool:
    """Whether all that is odd is a long stay at an end of its range, as humidity's at 100%."""
    inside = -numbers.extremes[0, 1] < numbers.value < numbers.extremes[0, 0]
    return SMOOTHNESS <= lead <= STUCK and not inside


@subkernel
def is_mostly_off(numbers: Record) -> bool:
    highest = numbers.value
    for stage in range(3):
        highest = max(highest, numbers.extremes[stage, 0])
    return bool(numbers.centre <= highest / 2)


@subkernel
def is_switch(numbers: Record) -> bool:
    """Whether the last reading looks like a load going on or off, rather than a level moving."""
    low = min(numbers.value, numbers.centre, numbers.last)
    return bool(0 <= low <= max(numbers.value, numbers.centre, numbers.last) / 2)


@subkernel
def _excess(numbers: Record, tails: Records, view: int) -> float:
    return excess(tails[view], numbers.sizes[view], LEAST_STEPS[view] * numbers.step)


@subkernel
def _within_chance(numbers: Record, view: int) -> bool:
    """A level that moves slowly sets records in many views at once, without going far."""
    if view == NEW_VALUE and _independent(numbers):  # A long draw is always far from the rest.
        return not -numbers.extremes[0, 1] <= numbers.value <= numbers.extremes[0, 0]
    return HIGH <= view <= OFF_DAY and _deviations_out(numbers, view) < WITHIN_CHANCE


@subkernel
def _deviations_out(numbers: Record, view: int) -> float:
    size = numbers.day_offset if view == OFF_DAY else numbers.sizes[view]
    return float(size / (numbers.deviations[(view - HIGH) // 2] + TINY))


@subkernel
def is_sudden(numbers: Record, tails: Records) -> bool:
    return max(_excess(numbers, tails, ERROR), _excess(numbers, tails, STUCK)) > 1


@subkernel
def weigh(numbers: Record, tails: Records, reach: int) -> tuple[float, float, float, int]:
    """The strength of all views, of the short ones, of those up to `reach`, and which leads."""
    total = short = near = most = 0.0
    lead = 0
    for view in range(VIEWS):
        beyond = _excess(numbers, tails, view)
        if beyond and not _within_chance(numbers, view):
            votes = vote(beyond)
            total += votes
            short += votes * (LENGTHS[view] <= SHORT)
            near += votes * (LENGTHS[view] <= reach)
            if beyond > most:
                most, lead = beyond, view
    return total / ENOUGH, short / ENOUGH, near / ENOUGH, lead


@subkernel
def is_record(numbers: Record, tails: Records, view: int) -> bool:
    """Whether a reading is plainly past all earlier ones, on a side that has gone far before.

    However bursty a stream is, that is worth telling of; but a meter's is just more use.
    """
    if numbers.counter:
        return False
    record, deviation = numbers.records[0, view], max(numbers.deviations[0], numbers.step)
    margin = tails[view].spread / 3 + numbers.heavy_tail / 2
    far = numbers.sizes[view] > FAR_OUT * deviation and record > FAR_OUT / 2 * deviation
    return bool(far and tails[view].bar > 0 and np.log(numbers.sizes[view] / record) > margin)


@subkernel
def note_records(numbers: Record, fade: float) -> float:
    """Returns how far the views are past all their earlier sizes, summed on a log scale."""
    records, novelty = numbers.records, 0.0
    for view in range(VIEWS):
        size, record = numbers.sizes[view], max(records[0, view], LEAST_STEPS[view] * numbers.step)
        if size > record and records[0, view] > 0:
            novelty += np.log(size / record)
        records[1, view] = max(records[1, view], size)
        if numbers.n % BLOCK == 0:
            records[0, view] = records[1, view] = records[1, view] * (1 - BLOCK * fade)
    return novelty


@subkernel
def learn_normal(
    numbers: Record, tails: Records, step: float, explained: bool, fade: float, days: float
) -> None:
    """Let the last reading count towards what is usual."""
    count, offset = min(numbers.n, MEMORY), numbers.value - numbers.average
    deviations, latest = numbers.deviations, numbers.extremes[2]
    reach = 20 * (deviations[0] + step) if count > 16 else np.inf
    offset = min(max(offset, -reach), reach)
    numbers.average += offset / count
    numbers.variance += (offset**2 - numbers.variance) / count + 1e-200
    for scale in range(3):
        level = numbers.means[HIGH + 2 * scale]
        deviations[scale] = robust_mean(
            deviations[scale], abs(level - numbers.average), step, count
        )
        latest[2 * scale] = max(latest[2 * scale], level)
        latest[2 * scale + 1] = max(latest[2 * scale + 1], -level)
    if numbers.sizes[OFF_DAY]:
        count = min(count, (tails[OFF_DAY].blocks + 1) * BLOCK)
        deviations[3] = robust_mean(deviations[3], numbers.day_offset, step, count)
    side, rate = 1.0 if offset > 0 else -1.0, 1 / min(numbers.n, 2000)
    numbers.same_side += rate * (side * numbers.side - numbers.same_side)
    numbers.mean_side += rate * (side - numbers.mean_side)
    numbers.side = side
    numbers.repeats += rate * ((explained or numbers.run > 0) - numbers.repeats) + 1e-200
    for view in range(VIEWS):
        note_size(tails[view], numbers.sizes[view])
    numbers.in_block += 1
    if numbers.in_block >= BLOCK:
        numbers.in_block = 0
        _close_blocks(numbers, tails, step, BLOCK * fade, days)


@subkernel
def _close_blocks(numbers: Record, tails: Records, step: float, fade: float, days: float) -> None:
    shift = numbers.average - numbers.centre
    if abs(shift) > numbers.deviations[0] / 50:
        numbers.centre = numbers.average
        for view in range(HIGH, LOW_DRIFT + 1):
            floor = _level_floor(numbers, view)
            calibration.move(tails[view], shift if (view - HIGH) % 2 else -shift, floor)
    extremes = numbers.extremes
    for i in range(6):
        centre = -numbers.centre if i % 2 else numbers.centre
        extremes[0, i] = max(extremes[0, i] - fade * (extremes[0, i] - centre), extremes[1, i])
        extremes[1, i], extremes[2, i] = extremes[2, i], centre
    smooth = min(numbers.deviations[1] / (numbers.deviations[0] + step), 1.0) ** 4
    wanders = min(numbers.deviations[2] / (numbers.deviations[0] + step), 1.0) ** 4
    widest, numbers.heavy_tail = WIDEST_SPREAD, 0.0
    if _independent(numbers):
        ratio = numbers.variance / (numbers.deviations[0] + 1e-100) ** 2  # π/2 for normal noise
        widest = WIDEST_NOISE_SPREAD
        numbers.heavy_tail = HEAVY_TAIL * min(max(ratio - np.pi / 2, 0.0), 2.0)
    for view in range(VIEWS):
        floor = LEAST_LEVEL_SPREAD if HIGH <= view <= LOW_DRIFT else LEAST_SPREAD
        floor += numbers.heavy_tail
        if view >= HIGH and view != DAY_JUMP:
            floor += WANDER * wanders + YOUNG_WANDER * smooth / (days + 0.1)
        if view >= SHAPE:
            calibration.forget_infancy(tails[view])
        close_block(tails[view], LENGTHS[view], floor, widest, fade)


@subkernel
def leave_behind(numbers: Record) -> None:
    """An episode seems over. Longer views forget it, and then they too may keep it going."""
    reach, numbers.reach = numbers.reach, LENGTHS[LONG_SHAPE]
    for shift in range(4):
        numbers.off_day[shift, 1] = numbers.off_day[shift, 0]
    for view in range(VIEWS):
        if LENGTHS[view] > reach:
            numbers.means[view] = numbers.means_before[view]
            numbers.muted[view] = LENGTHS[view] if view >= NEW_VALUE else 0


@subkernel
def accept_level(numbers: Record, tails: Records, level: float, peaks: Records) -> None:
    """Take the readings as they now are for normal. Views that objected to them start afresh."""
    if numbers.sizes[HIGH_DRIFT] > tails[HIGH_DRIFT].bar or (
        numbers.sizes[LOW_DRIFT] > tails[LOW_DRIFT].bar
    ):
        numbers.centre = numbers.average = numbers.means[HIGH_DRIFT] = level
        _forget_extremes(numbers, level)
    for view in range(VIEWS):
        if excess(tails[view], peaks[view], LEAST_STEPS[view] * numbers.step) > 1:
            calibration.restart(tails[view])
