# A start for a program that treats each line of a file by itself and prints the result.
# Try it with: zing descriptors test NAME.yaml
version: 1
# To share it, fill this in:
# about: {author: Your name, licence: Apache-2.0, version: '1.0', covers: NAME 1.x}
app:
  name: NAME
  summary: Splits its input by lines.
  # Only what is listed here may be split. With any other option, the plain command runs.
  options:
    quiet: [-q, --quiet]
  operands:
    source: {role: input}
  split:
    files: source
    format: lines
    run: [NAME, '{options}', '{inputs}']
    cost: size(source) / 1e6 # seconds on one core
    outputs:
      - {to: '-', merge: concatenate}
  # Machines share a job only if they print the same here.
  probe:
    steps:
      - {run: [NAME, --version], expect: '.+'}
  examples:
    - name: a thousand lines
      prepare: [{run: [seq, 1000], stdout: in.txt}]
      run: [NAME, in.txt]
