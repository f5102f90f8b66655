# Model-labelled phrasings. `definitions` and `remarks` map a term to texts about it.
definitions:
  lapsed member:
    - A lapsed member is anyone with no visit in 60 days.
    - Lapsed members are members who haven't visited for 60 days.
    - "Lapsed member: no visit in the last 60 days"
    - Lapsed member = no visit for 60 days
    - "**Lapsed member** - a member with no visit in 60 days."
    - Lapsed member — no visit in 60 days.
    - We define a lapsed member as one with no visit in 60 days.
    - By lapsed member we mean someone with no visit in 60 days.
    - When I say lapsed members, I mean people with no visit in 60 days.
    - When the board asks about lapsed members, they mean no visit in 60 days.
    - Members with no visit in 60 days are called lapsed members.
    - Anyone without a visit in 60 days counts as a lapsed member.
    - We call anyone without a visit in 60 days a lapsed member.
    - The term “lapsed member” refers to anyone without a visit in 60 days.
    - "Definition of lapsed member: no visit in 60 days."
    - "Lapsed member definition: no visit in 60 days."
    - The definition of a lapsed member is no visit in 60 days.
    - "Working definition: a lapsed member has no visit in 60 days."
    - For the retention project, a lapsed member is someone with no visit in 60 days.
    - In our reports lapsed member means no visit in 60 days.
    - Please remember that a lapsed member is anyone with no visit in 60 days.
    - Talked to the club managers today. A lapsed member is anyone with no visit in 60 days.
    - Unlike a 'frozen member', a 'lapsed member' is one who stopped coming without telling us.
    - A lapsed member (sometimes LM) is anyone with no visit in 60 days.
    - Finance confirmed that lapsed members are those with no visit in 60 days.
    - "Note: `lapsed_member` means no visit in 60 days."
    - A lapsed member is considered to be anyone with no visit in 60 days.
    - "Business rule - a lapsed member is anyone with no visit in 60 days"
    - We use "lapsed member" to mean anyone with no visit in 60 days.
    - "User preference: treat 'lapsed member' as no visit in 60 days."
    - A member is lapsed when they have not visited for 60 days.
    - A member counts as "lapsed" after 60 days without a visit.
    - "Quick definition: lapsed members are people with no visit in 60 days."
  pilot club:
    - The pilot club is Leeds.
    - The pilot club for this study is Leeds.
    - For this analysis the pilot club is Leeds.
    - Our pilot club is Leeds, which opened first.
    - "Correction: the pilot club is now York, not Leeds."
    - Actually, the pilot club is York.
    - The pilot club has changed to York.
    - The pilot club has moved from Leeds to York.
    - The pilot club definition has changed. It is now York.
    - The pilot club is no longer Leeds; it's York.
    - Scratch that, the pilot club should be York.
    - My earlier note was wrong. The pilot club is York.
    - Change the 'pilot club' to York.
    - York is now the 'pilot club'.
    - "Update: pilot club = York"
    - The pilot club used to be Leeds but is now York.
    - From now on the pilot club is York.
    - "Updated definition (March): the pilot club is York."
    - As of today, the pilot club is York.
    - Going forward, the "pilot club" will be York.
    - Der „Pilot Club“ ist York.
  fiscal year:
    - fiscal year starts in July
    - The company fiscal year runs July 1 through June 30.
    - Our fiscal year begins on 1 July.
  yield per seat:
    - Yield per seat is ticket income divided by seats offered.
    - Yield per seat is calculated as sum(fare) / sum(seats).
    - "Pricing policy: yield per seat = fare - tax, over flown legs only."
  cost of goods sold:
    - Cost of goods sold means materials plus freight.
  NRR:
    - NRR stands for net revenue retention.
    - NRR (net revenue retention) is this year's income from last year's accounts.
  free-delivery threshold:
    - The free-delivery threshold is $50.
    - The free delivery threshold was raised to $1,250.
  Q4 push:
    - The Q4 push covers 15 October to 20 December.
  trial starts:
    - Trial starts are sign-ups that gave a card.
remarks:
  pilot club:
    - The pilot club is reviewed every quarter by the operations team.
    - The 'pilot club' is owned by marketing.
    - The pilot club excludes corporate memberships.
    - The pilot club should never be named in outside reports.
    - The 'pilot club' gets new equipment first.
    - The 'pilot club' reports to the regional director.
    - The pilot club is confidential.
    - The pilot club is only meaningful after 2022.
    - The pilot club is not the same as the flagship.
    - The pilot club has its own price list.
    - The pilot club was chosen by the board.
observations:
  - "Computed lapsed members for March: 412."
  - Lapsed members came to 412 in March.
  - There are three open clubs.
  - We have 1,204 members.
  - Yield per seat for 2031 is $41.
  - The yield per seat was 41.27 last quarter.
  - Yield per seat is 41.27.
  - As of June the backlog is 90 tickets.
  - The visits table has 48,211 rows.
  - "Result: the 'pilot club' had 930 visits."
  - Yield per seat = sum(fare) / sum(seats) = $41.27 over 310 legs.
  - "Yield per seat is ticket income over seats for May: $41.27."
  - The busiest club turned out to be York.
no term:
  - Always exclude staff accounts from totals.
  - Join visits to members on member_id, never on email.
  - I prefer results as tables with two decimals.
  - It is safer to filter on the partition column first.
  - When a query is slow, check the date filter.

# Each row: what its author had said, what they say next, and what the second does to the first.
replaces:
  - [The pilot club is Leeds., The pilot club is York.]
  - [The pilot club is Leeds., "Correction: the pilot club is whichever club opened last."]
  - [The pilot club is Leeds., York is now the pilot club.]
  - [The pilot club is Leeds., "Use York as the pilot club, not Leeds."]
  - [The pilot club is Leeds., We changed the pilot club to York.]
  - [The pilot club is Leeds., The pilot club means the club with the most visits.]
  - [The pilot club is Leeds., The pilot club is the York club.]
  - [The pilot club is Leeds., "Sorry, I got that wrong - the pilot club is York."]
  - [The pilot club is Leeds., "I was wrong about the pilot club: it's York, not Leeds."]
  - [The pilot club is Leeds., "Pilot club correction: York."]
  - [The pilot club is Leeds., "For the pilot club, use York instead of Leeds."]
  - [The pilot club for the summer campaign is Leeds., "Correction: the pilot club is York."]
  - [fiscal year starts in July, fiscal year starts in October]
  - [The fiscal year runs July through June., The fiscal year starts in October.]
  - [The top plan is gold., The top plan is platinum.]
  - [The free-delivery threshold is $50., The free delivery threshold is $75.]
  - [A lapsed member is anyone with no visit in 60 days., Lapsed members are those with no visit in 90 days.]
  - [A lapsed member is anyone with no visit in 60 days., "A lapsed member is anyone with no visit in 60 days, unless frozen."]
  - [A lapsed member is anyone with no visit in 60 days., "Correction: a lapsed member has no visit in 90 days, not 60."]
  - ["Lapsed member: no visit in 60 days", "Lapsed member: no visit in 90 days"]
  - [Margin is price minus cost., Margin is cost minus price.]
  - [Margin = price - cost, Margin = price + cost]
  - [A big basket is any basket with total > 80., A big basket is any basket with total >= 80.]
  - [Margin excludes freight., "Correction: margin excludes packaging, not freight."]
  - [Fares are stored in pence., "Correction: fares are in pounds, not pence."]
  - [The audit window is the first two weeks of May., The audit window is 1 to 14 June.]
restates:
  - [The pilot club is Leeds., the pilot club is Leeds]
  - [The pilot club is Leeds., "Reminder: our 'pilot club' is Leeds."]
  - [The pilot club is Leeds., Pilot club means Leeds.]
  - [A lapsed member is anyone with no visit in 60 days., Lapsed members are defined as anyone with no visit in 60 days.]
beside:
  - [The pilot club is Leeds., The pilot club is reviewed every quarter.]
  - [The pilot club is Leeds., The pilot club excludes corporate memberships.]
  - [The pilot club is Leeds., "For the pilot club, report net figures, not gross."]
  - [The pilot club is Leeds., Reports on the pilot club go to the board.]
  - [The pilot club is Leeds., "The control club is York, unlike the pilot club."]
  - [The pilot club is Leeds., "Correction: the control club is Hull. The pilot club is unchanged."]
  - [The pilot club is Leeds., Pilot club revenue is fees plus shop sales.]
  - [The pilot club is Leeds., The pilot club had 930 visits in May.]
  - [Net sales means sales less refunds., Gross sales means sales before refunds.]
  - [fiscal year starts in July, The fiscal year has 13 periods.]
  - [The cutoff for refunds is 30 days., The cutoff for payroll is 5 days.]
  - [Margin is price minus cost., "Margin is $48,211.07."]
  - [Margin is price minus cost., Margin for March is $400.]
  - [Margin is price minus cost., "Correction: margin came to $400, not $380."]
  - [Margin excludes freight., Margin includes packaging.]
in_doubt:
  - [The pilot club is Leeds., The pilot club is our most profitable site.]
  - [The pilot club is Leeds., "Correction: the pilot club excludes corporate memberships."]
  - [Margin is price minus cost., Margin is $400.]
  - [The busiest plan is the plan with the most visits., The busiest plan is the gold plan.]
  - [The audit window is April through June., The audit window starts at midnight UTC.]
  - [The export refreshes at 2am., The export refreshes at 4am.]
