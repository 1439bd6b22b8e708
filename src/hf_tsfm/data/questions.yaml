# The wording of the question set. Choices and answers follow the order of the classes in questions.py.
# `unseen` is for scoring only. A yes-or-no question lists the classes for which the answer is yes.
describe:
  - Describe this series.
  - What do you see in the data?
  - Summarise the series.
  - Tell me about these values.
  - What stands out?
trend:
  answers: [There is no trend., The trend is upward., The trend is downward.]
  yes_no:
    - ["Is there a trend?", [up, down]]
    - ["Does it trend?", [up, down]]
    - ["Is it going up?", [up]]
    - ["Is the series increasing?", [up]]
    - ["Are sales growing?", [up]]
    - ["Is it going down?", [down]]
    - ["Are the values decreasing?", [down]]
    - ["Is it flat overall?", [flat]]
  seen:
    questions:
      - Is there a trend?
      - What is the trend?
      - Trend?
      - What is the overall trend of this series?
      - Which way is it going?
      - Are the values rising or falling?
      - Is it going up or down over time?
      - Describe the long-term direction.
      - What direction does the data take?
      - How does the level develop?
      - Are sales growing or shrinking?
      - Does demand increase or decrease?
      - Which best describes the trend of this time series?
      - Where is the series heading?
      - Does it drift?
    choices:
      - [none, upward, downward]
      - [flat, up, down]
      - [constant, increasing, decreasing]
      - [stable, rising, falling]
      - [no trend, upward trend, downward trend]
      - [steady, growing, declining]
      - [neither, positive, negative]
      - [sideways, uptrend, downtrend]
      - [it stays the same, it goes up, it goes down]
      - [no change, increase, decrease]
      - [level, growth, decline]
      - [it is flat, it rises, it falls]
      - [unchanged, higher, lower]
      - [constant trend, rising trend, falling trend]
  unseen:
    questions:
      - Taken as a whole, how do the readings move?
      - What happens to the average from start to finish?
      - In the long run, what tendency do these numbers show?
      - Would a line fitted to this slope one way or the other?
    choices:
      - [holding still, climbing, sinking]
      - [horizontal, ascending, descending]
      - [they keep their level, they gain over time, they drop over time]
      - [no slope, sloping upwards, sloping downwards]
volatility:
  answers: [The volatility is constant., The volatility increases., The volatility decreases.]
  yes_no:
    - ["Does the volatility change?", [rising, falling]]
    - ["Is it getting more volatile?", [rising]]
    - ["Is the variance increasing?", [rising]]
    - ["Is it calming down?", [falling]]
    - ["Is the volatility decreasing?", [falling]]
    - ["Is the variance constant?", [steady]]
  seen:
    questions:
      - How does the volatility change?
      - Volatility?
      - What happens to the variance?
      - Is it getting more or less volatile?
      - Do the fluctuations grow or shrink?
      - How does the noise level develop?
      - Describe the variability over time.
      - Does the spread change?
      - Are the swings getting bigger or smaller?
      - Which best describes the volatility of this time series?
      - Is the series becoming noisier?
      - What does the amplitude do?
    choices:
      - [constant, increasing, decreasing]
      - [steady, rising, falling]
      - [constant volatility, increased volatility, decreased volatility]
      - [stable, growing, shrinking]
      - [the same, more volatile, less volatile]
      - [unchanged, noisier, calmer]
      - [it stays the same, it increases, it decreases]
      - [no change, bigger swings, smaller swings]
      - [stable variance, higher variance, lower variance]
      - [neither, up, down]
      - [even, widening, narrowing]
  unseen:
    questions:
      - Compare how much the readings jump around early and late.
      - What becomes of the size of the ups and downs?
      - Does the scatter of these numbers alter as time passes?
      - How does its choppiness evolve?
    choices:
      - [about equal throughout, wilder later, quieter later]
      - [holding still, expanding, contracting]
      - [uniform scatter, more and more scatter, less and less scatter]
      - [it persists as it is, it intensifies, it fades]
season:
  answers: [There is no seasonality., There is a fixed seasonal pattern., The seasonal pattern shifts.]
  yes_no:
    - ["Is it seasonal?", [fixed, shifting]]
    - ["Is there a repeating pattern?", [fixed, shifting]]
    - ["Is the series periodic?", [fixed, shifting]]
    - ["Does it have seasonality?", [fixed, shifting]]
    - ["Does the period change?", [shifting]]
    - ["Is it free of cycles?", [none]]
  seen:
    questions:
      - Is there seasonality?
      - Seasonality?
      - Is the series seasonal?
      - What kind of seasonal pattern is there?
      - Does a pattern repeat?
      - Is it periodic?
      - Describe the cycles in the data.
      - Does it have a regular cycle?
      - How does the periodicity behave?
      - Which best describes the seasonality of this time series?
      - Do the values oscillate with a period?
      - Is there a recurring pattern?
    choices:
      - [none, fixed, shifting]
      - [no seasonality, fixed seasonality, shifting seasonality]
      - [not seasonal, seasonal, changing season]
      - [no cycle, regular cycle, changing cycle]
      - [not periodic, periodic, the period changes]
      - [no pattern, stable pattern, varying pattern]
      - [random, constant period, shifting period]
      - [it does not repeat, it repeats regularly, its cycle changes]
      - [absent, consistent, changing]
      - [no seasonal pattern, a fixed seasonal pattern, a shifting seasonal pattern]
      - [just noise, steady waves, waves that change length]
  unseen:
    questions:
      - Do these readings follow a rhythm?
      - Does the same shape come round again and again?
      - What can you say about repetition at set intervals?
      - Is anything cyclical going on here?
    choices:
      - [no rhythm, one unvarying rhythm, a rhythm that alters]
      - [aperiodic, the same cycle throughout, a different cycle later on]
      - [nothing recurs, it recurs at a set interval, the interval switches]
      - [non-cyclical, reliably cyclical, cyclical but evolving]
outlier:
  answers: [There is no outlier., There is a sudden spike., There is a level shift.]
  yes_no:
    - ["Is there an anomaly?", [spike, shift]]
    - ["Are there any outliers?", [spike, shift]]
    - ["Is there a spike?", [spike]]
    - ["Does it have a sudden peak or dip?", [spike]]
    - ["Is there a level shift?", [shift]]
    - ["Is there a lasting step change?", [shift]]
    - ["Does everything look normal?", [none]]
  seen:
    questions:
      - Is there an outlier?
      - Outliers?
      - Are there any anomalies?
      - What kind of anomaly is there?
      - Does anything unusual happen?
      - Is there a spike or a level shift?
      - Is there a sudden change?
      - Describe any abnormal event.
      - Which best describes the outliers of this time series?
      - Did something odd occur in the data?
      - Any irregularities?
      - Does the series contain a spike?
    choices:
      - [none, spike, level shift]
      - [no outlier, sudden spike, level shift]
      - [normal, a spike, a shift]
      - [no anomaly, a brief spike, a step change]
      - [nothing unusual, a single extreme value, a lasting jump]
      - [stable, outlier, change point]
      - [clean, a sharp peak or dip, a new level]
      - [no outliers, one outlier, a permanent shift]
      - [neither, a short burst, a structural break]
      - [it has no outlier, it has a sudden spike, it has a level shift]
  unseen:
    questions:
      - Is any part of these readings out of the ordinary?
      - What sort of disturbance, if any, shows up?
      - Would a monitoring system flag something here?
      - Do you notice a glitch?
    choices:
      - [all is ordinary, a momentary blip, a sustained offset]
      - [no disturbance, an isolated surge, the baseline moves for good]
      - [nothing to flag, one stray point, an abrupt and enduring step]
      - [uneventful, a transient jolt, a persistent change of level]
