version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.1', covers: Tesseract 5}
app:
  name: tesseract
  summary: Reads a multi-page TIFF by pages, to text, TSV, hOCR or a searchable PDF.
  form:
    title: Tesseract
    about: Turn scans into searchable text
    icon: document
    install: Install the tesseract-ocr package.
    accepts: [tif, tiff, png, jpg, jpeg]
    damaged: 'cannot be read|Error in pixRead'
    presets:
      - name: Searchable PDF
        task: Searchable scans
        about: The scan as it looks, with text that you can search and copy.
        parameters: &reading
          language: {label: Language codes, value: '\w+(\+\w+)*', default: eng}
        output: '{stem(file)}.pdf'
        run: [tesseract, '{file}', '{noext(output)}', -l, '{language}', pdf]
      - name: Plain text
        task: Searchable scans
        about: Only the words.
        parameters: *reading
        output: '{stem(file)}.txt'
        run: [tesseract, '{file}', '{noext(output)}', -l, '{language}', txt]
  syntax: word
  options:
    languages: {names: [-l], value: '\w[\w/-]*(\+\w[\w/-]*)*', default: eng}
    segmentation: {names: [--psm], value: '1|[3-9]|1[0-3]', default: '3'}
    # The older engine learns from each page for the next.
    engine: {names: [--oem], value: '[13]'}
    setting: {names: [--dpi, --loglevel], value: '\w+'}
    words: {names: [--user-words, --user-patterns], role: side}
    folder: {names: [--tessdata-dir], value: .+}
    variables:
      names: [-c]
      repeat: true
      value: "(?:preserve_interword_spaces|invert_threshold|textonly_pdf|jpg_quality|user_defined_dpi|load_\\w+_dawg|(?:thresholding|textord)_\\w+|hocr_font_info|page_separator)=.*|\
        tessedit_(?:char_(?:white|black|unblack)list|do_invert|page_number|create_(?:txt|pdf|tsv|hocr))=.*"
    help: {names: [-h, --help, --help-extra, --help-psm, --help-oem, -v, --version, --list-langs, --print-parameters], only: user}
  operands:
    scan: {role: input}
    stem: {role: output}
    configs: {value: txt|pdf|tsv|hocr|quiet|digits, repeat: true}
  let:
    listed: {run: [tesseract, --list-langs], pick: 'in "(.*?)/?"'}
    data: 'folder != "" ? folder : env("TESSDATA_PREFIX") != "" ? env("TESSDATA_PREFIX") : listed'
    # A model may load others, as chi_sim loads chi_sim_vert. Its settings follow its table of contents.
    loaded:
      repeat: true
      is: >-
        let sofar = previous ?? split(languages, "+");
        let starts = map(filter(map(sofar, data + "/" + # + ".traineddata"), isFile(#)), read(#, 65536));
        let named = flatten(map(flatten(map(starts, findAll(#, `tessedit_load_sublangs[ \t]+(\S+)`))), split(#, "+")));
        uniq(concat(sofar, filter(named, # != "" && !(# startsWith "~"))))
    models: 'map(concat(loaded, segmentation in ["1", "12"] ? ["osd"] : []), # + ".traineddata")'
    # The table's fourth offset, which ends at byte 36, is -1 unless the model has templates for the older engine.
    legacy: 'filter(loaded, !(toBase64(read(data + "/" + # + ".traineddata", 36)) endsWith "////////"))'
    asked: 'filter(["txt", "pdf", "tsv", "hocr"], # in configs || ("tessedit_create_" + # + "=1") in variables)'
    kinds: 'len(asked) > 0 ? asked : ["txt"]'
    tiff: 'read(scan, 4) matches `^(II[*+]\x00|MM\x00[*+])`'
    listing: 'scan matches `(?i)\.(txt|lst|list)$|/[^.]*$|^[^.]*$`'
    images: 'tiff ? [] : listing ? split(sub(read(scan, 1000000), `\r?\n$|\r`, ""), "\n") : [scan]'
    printed: 'stem in ["-", "stdout"]'
    settings: >-
      [map(filter(parsed, .key not in ["scan", "stem", "configs", "folder"]), .words), "--tessdata-dir", "tessdata",
       map(uniq(concat(kinds, ["tsv"])), ["-c", "tessedit_create_" + # + "=1"]), configs]
    separator: 'let given = findLast(variables, # startsWith "page_separator="); given == nil ? "\f" : given[15:]'
  small: 'size(scan) < 30000 && (tiff || !listing)'
  whole:
    - {when: help, why: tesseract only prints, fails: true}
    - {when: stem == "", why: tesseract needs an image and a name for its output, fails: true}
    - when: '!tiff && (len(images) == 0 || any(images, !isFile(#) || !(# matches `(?i)\.(png|jpe?g|tiff?|bmp|p[bgpn]m|webp|jp2)$`)))'
      why: the input is neither an image nor a list of images
    - when: 'len(configs) > 0 && any(parsed[-len(configs):], .key != "configs")'
      why: an option comes after a configuration
    - {when: printed && len(kinds) > 1, why: several outputs would mix on standard output}
    - {when: 'any(variables, # matches `^tessedit_create_\w+=($|[^1]|..)`)', why: an output is turned off}
    - {when: 'any(variables, # startsWith "tessedit_page_number")', why: one page is chosen}
    - {when: 'any(models, !exists(data + "/" + #))', why: a language is not installed}
    - {when: 'engine != "1" && len(legacy) > 0', why: 'the model {legacy[0]} uses the older engine, which learns from page to page; add --oem 1 to split'}
    - {when: 'any(configs, !exists(data + "/configs/" + #))', why: a configuration is not installed}
  env: {OMP_THREAD_LIMIT: '1'}
  shared:
    # The languages travel, so that a donor needs none installed and all read alike.
    - files: 'concat(models, map(configs, "configs/" + #), "pdf" in kinds && exists(data + "/pdf.ttf") ? ["pdf.ttf"] : [])'
      at: '{data}/{file}'
      as: 'tessdata/{file}'
    - {files: 'listing ? 0..len(images) - 1 : []', at: '{images[int(file)]}', as: 'pages/{file}{ext(images[int(file)])}'}
  progress: '^Page (\d+)'
  scratch: 'out\.tsv'
  split:
    - when: tiff
      files: scan
      format: tiff
      unit: page
      run: [tesseract, '{inputs}', out, '{settings}']
      goal: to - from + 1
      # Tesseract stops without a word at a page that it can't decode, and only the TSV shows that.
      agree: >-
        let pages = len(findAll(written("out.tsv"), `\n1\t`));
        pages == to - from ? "every page read" : pages == 0 ? "no page read" : "stopped at page " + string(from + pages + 1)
      cost: {seconds: 'max(size(scan) / 1e6, min(size(scan) / 2e4, 60))', startup: 0.2, bytes: '"pdf" in kinds ? size(scan) : 1e5'}
      outputs: &outputs
        - when: '"txt" in kinds'
          from: out.txt
          to: '{printed ? "-" : stem + ".txt"}'
          prefix: '{from > 0 && written("out.tsv") contains "\n1\t" ? separator : ""}'
          merge: concatenate
        - when: '"pdf" in kinds'
          from: out.pdf
          to: '{printed ? "-" : stem + ".pdf"}'
          merge: {rule: format, format: pdf}
        - when: '"tsv" in kinds'
          from: out.tsv
          to: '{printed ? "-" : stem + ".tsv"}'
          rewrite: [{find: '^\d\t(\d+)', to: '{int(value) + from}'}]
          merge: {rule: concatenate, header: 1}
        - when: '"hocr" in kinds'
          from: out.hocr
          to: '{printed ? "-" : stem + ".hocr"}'
          rewrite:
            - {find: '^ *<\w+ class=''\w+'' id=''[a-z]+_(\d+)', to: '{int(value) + from}'}
            - {find: '^  <div class=''ocr_page''.* ppageno (\d+)', to: '{int(value) + from}'}
            - find: '^  <div class=''ocr_page''.* title=''image "([^"]*)'
              to: >-
                {(tiff ? scan : images[from]) | replace("&", "&amp;") | replace("<", "&lt;") | replace(">", "&gt;")
                | replace("\"", "&quot;") | replace("'", "&#39;")}
          merge: {rule: concatenate, header: {lines: 11}, footer: {from: '^ </body>'}}
    # Of each image in a list, Tesseract reads only the first page.
    - range: len(images)
      unit: page
      max_units: 1
      run: [tesseract, '{listing ? "pages/" + string(from) + ext(images[from]) : staged(scan)}', out, -c, tessedit_page_number=0, '{settings}']
      cost: {seconds: 'sum(images, max(0.1, min(size(#) / 2e4, 3)))', startup: 0.2, bytes: '"pdf" in kinds ? sum(images, size(#)) : 1e5'}
      outputs: *outputs
  compare:
    - {files: '\.pdf$', run: [pdftotext, -layout, '{file}', '-']}
  probe:
    files:
      probe.pbm: |
        P1
        39 21
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
        0 0 0 1 1 1 1 1 1 1 1 1 1 0 0 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
        0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
        0 0 0 0 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
        0 0 0 0 0 0 0 0 0 0 1 0 0 0 0 1 0 0 1 0 1 1 1 1 0 0 0 0 0 0 1 1 1 1 0 1 0 0 0
        0 0 0 0 0 0 0 0 0 1 0 0 0 0 0 1 0 0 1 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1 1 0 0 0
        0 0 0 0 0 0 0 0 1 0 0 0 0 0 0 1 0 0 1 0 0 0 0 0 0 1 0 0 1 0 0 0 0 0 0 1 0 0 0
        0 0 0 0 0 0 0 1 0 0 0 0 0 0 0 1 0 0 1 0 0 0 0 0 0 1 0 0 1 0 0 0 0 0 0 1 0 0 0
        0 0 0 0 0 0 1 0 0 0 0 0 0 0 0 1 0 0 1 0 0 0 0 0 0 1 0 0 1 0 0 0 0 0 0 1 0 0 0
        0 0 0 0 0 1 0 0 0 0 0 0 0 0 0 1 0 0 1 0 0 0 0 0 0 1 0 0 1 0 0 0 0 0 0 1 0 0 0
        0 0 0 0 1 0 0 0 0 0 0 0 0 0 0 1 0 0 1 0 0 0 0 0 0 1 0 0 1 0 0 0 0 0 0 1 0 0 0
        0 0 0 1 0 0 0 0 0 0 0 0 0 0 0 1 0 0 1 0 0 0 0 0 0 1 0 0 0 1 0 0 0 0 1 1 0 0 0
        0 0 0 1 1 1 1 1 1 1 1 1 1 0 0 1 0 0 1 0 0 0 0 0 0 1 0 0 0 0 1 1 1 1 0 1 0 0 0
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 0
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 0 0 1 0 0 0 0
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 1 1 1 0 0 0 0 0
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
    steps:
      - {run: [tesseract, --version], expect: 'tesseract [5-9][\w.-]+'}
      - {run: [tesseract, probe.pbm, '-', --psm, '7'], expect: Zing}
  examples:
    - name: text, with a blank page
      prepare: &scan
        - [convert, -size, 420x70, -font, DejaVu-Sans, -pointsize, '32', 'label:Page one', 'label:Second page', 'xc:white', 'label:The fourth',
          'label:Last of all', -alpha, 'off', -depth, '8', -compress, lzw, a&b.tif]
      run: [tesseract, a&b.tif, stdout, -l, eng, --psm, '6']
    - name: every kind of output at once
      prepare: *scan
      run: [tesseract, a&b.tif, out, --dpi, '150', -c, preserve_interword_spaces=1, pdf, txt, tsv, hocr]
    - name: a list of images, saved on Windows
      files: {pages.txt: "p-1.png\r\np-0.png\r\np-1.png\r\n"}
      prepare: [[convert, -size, 420x70, -font, DejaVu-Sans, -pointsize, '32', 'label:Page one', 'label:Second page', p.png]]
      run: [tesseract, --psm, '7', pages.txt, out, txt, hocr]
    - name: pages that it can't decode
      prepare: [[convert, -size, 60x20, 'xc:white', 'xc:gray', 'xc:black', -alpha, 'on', -depth, '16', -type, GrayscaleAlpha, scan.tif]]
      run: [tesseract, scan.tif, out]
    - name: a full model, which defaults to the older engine
      prepare: *scan
      run: [tesseract, a&b.tif, out, -l, osd]
      whole: true
    - name: the older engine
      prepare: *scan
      run: [tesseract, a&b.tif, out, --oem, '0']
      whole: true
