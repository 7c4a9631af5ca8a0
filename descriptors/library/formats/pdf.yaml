version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: pdf
  description: PDF documents, cut between pages.
  extensions: [pdf]
  operation: pdf
