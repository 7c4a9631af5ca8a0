version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0', covers: OCRmyPDF 14}
app:
  name: ocrmypdf
  summary: Adds text to one scanned PDF, whole, on another machine.
  form:
    title: OCRmyPDF
    about: Make scanned PDFs searchable
    icon: document
    install: Install the ocrmypdf package.
    accepts: [pdf]
    damaged: 'InputFileError|UnsupportedImageFormatError'
    presets:
      - name: Add text to a PDF
        task: Searchable scans
        about: The scan as it looks, with text that you can search and copy.
        parameters:
          language: {label: Language codes, value: '\w+(\+\w+)*', default: eng}
        output: '{stem(file)}-searchable.pdf'
        run: [ocrmypdf, --skip-text, --output-type, pdf, -l, '{language}', '{file}', '{output}']
  options:
    languages: {names: [-l, --language], value: '\w+(\+\w+)*'}
    kind: {names: [--output-type], value: 'pdf|pdfa(-[123])?'}
    level: {names: [-O, --optimize], value: '[01]'}
    switch: [-s, --skip-text, -f, --force-ocr, --redo-ocr, -d, --deskew, -r, --rotate-pages, -q, --quiet]
    workers: {names: [--jobs], value: '\d+', only: piece}
    threaded: {names: [--use-threads], only: piece}
    help: {names: [-h, --help, --version], only: user}
  operands:
    scan: {role: input}
    target: {role: output}
  whole:
    - {when: help, why: ocrmypdf only prints its help or version, fails: true}
    - {when: 'scan == "" || target in ["", "-"]', why: the command doesn't write one file from one file}
  threaded: 'true'
  unsplit:
    run: [ocrmypdf, --use-threads, --jobs, '{threads}', '{args}']
    cost: {seconds: 1 + size(scan) * 1e-5, bytes: size(scan)}
    outputs: [{from: '{staged(target)}', to: '{target}'}]
  compare:
    - {files: '(?i)\.pdf$', run: [pdftotext, -layout, '{file}', '-']}
  probe:
    steps:
      - {run: [ocrmypdf, --version], expect: '^\d[\w.+]+'}
  examples:
    - name: a scanned page
      prepare:
        - [convert, -size, 420x70, -font, DejaVu-Sans, -pointsize, '32', 'label:Page one', -alpha, 'off', -depth, '8', page.png]
        - [tesseract, page.png, my scan, --dpi, '150', pdf]
      run: [ocrmypdf, -q, --force-ocr, --output-type, pdf, my scan.pdf, my text.pdf]
