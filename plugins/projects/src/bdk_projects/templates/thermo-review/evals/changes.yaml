- id: lost-page
  title: Export in pages
  diff: |
    export.py
    7  def export(rows, size=100):
    8 +    for page in range(len(rows) // size):
    9          write(rows[page * size : (page + 1) * size])
  findings:
    - path: export.py
      line: 8
      severity: high
      problem: With 150 rows, the last 50 are never written.
      fix: Round the number of pages up.
- id: sound
  title: Name the page size
  diff: |
    export.py
    1 +PAGE_SIZE = 100
    7 -def export(rows, size=100):
    8 +def export(rows, size=PAGE_SIZE):
  findings:
    - {path: export.py, line: 1, severity: low, problem: The unit is not stated., fix: Call it PAGE_ROWS.}
