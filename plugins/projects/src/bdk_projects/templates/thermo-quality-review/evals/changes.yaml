- id: copied-rule
  title: Show the discount on invoices
  diff: |
    billing.py
    3  def discount(order):
    4      return 0.2 if order.total > 500 else 0.1 if order.total > 100 else 0
    5
    6  def invoice(order):
    7 +    rate = 0.2 if order.total > 500 else 0.1 if order.total > 100 else 0
    8      return render(order, rate)
  findings:
    - path: billing.py
      line: 7
      severity: medium
      problem: The tiers now stand twice, so a change to one makes invoices disagree with charges.
      fix: Call `discount(order)`.
- id: sound
  title: Reuse the discount rule
  diff: |
    billing.py
    6  def invoice(order):
    7 +    return render(order, discount(order))
  findings: []
