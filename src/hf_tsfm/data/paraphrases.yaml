# More wording for the training questions, so that a model learns what words mean and not a list of them. Choices
# follow the order of the classes in questions.py. None of it uses the telling words of `unseen` in questions.yaml.
subjects: [it, the series, this series, the data, this signal, the metric, demand, revenue, traffic, the temperature,
           the price, usage, the load, my data, this curve, the chart, output, the count, the sensor, this column]
trend:
  questions:
    - Which way does {} go?
    - Is {} improving or getting worse?
    - Is {} getting higher or lower?
    - How has {} changed overall?
    - Does {} end above or below where it began?
    - What is the general direction of {}?
    - Is there long-term growth in {}?
    - How does the mean of {} change?
    - Tell me whether {} is trending.
    - Over the months, what has {} been doing?
    - What is the big picture for {}?
    - Is {} headed north or south?
    - Has {} grown?
    - What is the gradient of {}?
    - Classify the trend in {}.
    - Compare the level of {} at the beginning and at the end.
    - What is the trajectory of {}?
    - Is {} on the way up?
    - Give the net movement of {}.
    - Is {} bullish or bearish?
  choices:
    - [stagnant, stationary, static, a plateau, no drift, no direction, flat line, it goes nowhere, about the same,
       neutral, it remains where it was, no net movement, zero growth, range-bound, neither up nor down, trendless,
       no overall change, roughly constant, it levels off, the mean stays put, fixed, no clear trend, even, unmoving]
    - [soaring, improving, mounting, on the rise, an upturn, an upswing, going up, bullish, it grows, getting higher,
       trending up, it ends higher, picking up, escalating, positive growth, a steady increase, heading north, swelling,
       advancing, building up, a rise, the mean goes up, it increases, appreciating, more and more, booming]
    - [plunging, worsening, dwindling, on the decline, a downturn, a slump, going down, bearish, it shrinks,
       getting lower, trending down, it ends lower, tailing off, diminishing, negative growth, a steady decrease,
       heading south, waning, sliding, eroding, a fall, the mean goes down, it decreases, depreciating,
       tumbling, decaying]
volatility:
  questions:
    - Is {} getting more erratic?
    - How does the variance of {} change?
    - Is {} calming down or getting rougher?
    - What happens to the noise in {}?
    - Does the standard deviation of {} change?
    - Is {} more stable at the end than at the beginning?
    - How do the wiggles in {} change in size?
    - Is the dispersion of {} constant?
    - Does {} fluctuate more than it used to?
    - Is {} becoming more or less turbulent?
    - Is {} heteroscedastic?
    - How does the range of {} develop?
    - Classify the volatility of {}.
    - Is {} getting smoother or bumpier?
    - Is the risk in {} changing?
    - Compare the variation of {} in the first half and the second.
    - Are the oscillations of {} getting stronger?
    - How much does {} bounce about over time?
  choices:
    - [homoscedastic, constant variance, the same spread, just as noisy, similar swings, no difference, consistent,
       it does not change, steady noise, roughly constant, the same amplitude, it remains the same, fixed variance,
       as variable as before, alike from end to end, static, neither more nor less, level]
    - [more erratic, rougher, bumpier, more turbulent, less stable, larger fluctuations, fanning out, growing noise,
       it gets stronger, more variable, increasing variance, escalating, a wider range, louder, amplifying, riskier,
       it builds up, more unsettled, greater at the end, it grows, more dispersed, swelling]
    - [less erratic, smoother, settling down, less turbulent, more stable, smaller fluctuations, tapering, dying down,
       it gets weaker, less variable, decreasing variance, subsiding, a tighter range, softer, damping, safer,
       it dies out, steadier, smaller at the end, it shrinks, less dispersed, diminishing]
season:
  questions:
    - Does {} repeat itself?
    - Is there a weekly pattern in {}?
    - Does {} have a daily cycle?
    - Is {} seasonal?
    - Does {} go in waves?
    - Is there a steady beat to {}?
    - Does {} have a dominant frequency?
    - Do the peaks of {} come at regular times?
    - Classify the seasonality of {}.
    - Is there a cadence in {}?
    - Does {} show periodic behaviour?
    - Is the cycle length of {} stable?
    - Does {} follow a routine?
    - Are there seasons in {}?
    - Does {} loop?
    - What kind of periodicity does {} have?
  choices:
    - [irregular, no period, non-seasonal, no waves, no beat, patternless, never repeats, without cycles, acyclic,
       no regularity, erratic, no cadence, there is none, unstructured, no dominant frequency, no routine, not repeating]
    - [regular, a steady beat, a constant cycle, strictly periodic, a single frequency, like clockwork, a stable season,
       evenly spaced peaks, a weekly pattern, a daily cycle, always the same period, a consistent cadence, repeating,
       a fixed routine, predictable waves, strongly seasonal, an unchanging pattern]
    - [the beat changes, a variable cycle, two periods in turn, the frequency shifts, it changes tempo, a drifting season,
       the spacing of peaks changes, it speeds up or slows down, a new pattern takes over, an inconsistent cadence,
       repeating but changing, the routine changes, waves of varying length, a modified cycle, unstable seasonality]
outlier:
  questions:
    - Is anything wrong with {}?
    - Does {} have an anomaly?
    - Was there an incident in {}?
    - Is there anything strange in {}?
    - Does {} jump suddenly?
    - Should I worry about any point in {}?
    - Is there a shock in {}?
    - Does {} break at some point?
    - Classify the anomaly in {}.
    - Are there extreme values in {}?
    - Does {} look suspicious anywhere?
    - Would {} trigger an alert?
    - Is there a fault in {}?
    - Did anything unexpected happen to {}?
    - What kind of event does {} show?
    - Is there an error or a discontinuity in {}?
  choices:
    - [all fine, no incident, nothing wrong, business as usual, healthy, no alert, as expected, no shock, typical,
       nothing strange, no fault, smooth sailing, it looks normal, no surprises, regular, nothing special, ok]
    - [a one-off, a temporary jump, an impulse, a lone extreme, a quick pulse, a brief shock, a point anomaly, a flash,
       a short-lived peak, a freak value, it jumps and comes back, a fleeting dip, a single bad value, a hiccup,
       a sudden peak, an instant burst]
    - [a regime change, a permanent jump, a discontinuity, a new normal, a mean shift, a lasting shock, a breakpoint,
       a long-term displacement, it jumps and stays there, a step up or down, a new plateau, a durable shift,
       a reset to another level, an irreversible jump, a lasting break]
