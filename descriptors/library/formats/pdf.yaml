version: 1
format:
  name: pdf
  description: PDF documents, cut between pages.
  extensions: [pdf]
  operation: pdf
