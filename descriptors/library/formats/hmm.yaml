version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: hmm
  description: HMMER's profiles as text, one after another.
  extensions: [hmm]
  grammar:
    - type: units
  units:
    record:
      - {is: HMMER3/, else: a profile must start with HMMER3/}
      - {pattern: '[^\n]*\n', repeat: peek(2) != "//"}
      - {pattern: '//\s*'}
