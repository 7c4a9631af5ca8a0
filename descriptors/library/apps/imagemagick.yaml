version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.2', covers: ImageMagick 6.9 and 7.1}
app:
  name: imagemagick
  programs: [convert, magick]
  tools: [mogrify, convert]
  summary: Works on one large image by strips that overlap, and on a PDF by pages.
  form:
    title: ImageMagick
    about: Resize, convert and retouch pictures
    icon: image
    install: Install the imagemagick package, or see imagemagick.org.
    accepts: [png, jpg, jpeg, tif, tiff, bmp, ppm, pgm, tga, webp]
    damaged: '(?i)corrupt|premature end|not a (jpeg|tiff)|improper image header|insufficient image data|unexpected end-of-file|Expected \d+ bytes'
    isolate: true
    presets:
      - name: Resize
        task: Resize photos
        about: Smaller copies, turned upright, for mail and the web.
        parameters:
          side: {label: Longest side, default: 2048 pixels, choices: {400 pixels: '400', 1024 pixels: '1024', 1600 pixels: '1600',
            2048 pixels: '2048', 3840 pixels: '3840'}}
        output: '{stem(file)}-{side}{ext(file)}'
        run: ['{program}', '{file}', -auto-orient, -resize, '{side}x{side}>', '{output}']
      - name: Convert
        task: Convert photos
        about: Copies in another format, such as JPEG or WebP.
        parameters:
          kind: {label: Format, choices: {JPEG: jpg, WebP: webp, PNG: png, TIFF: tif}}
        output: '{stem(file)}.{kind}'
        run: ['{program}', '{file}', -auto-orient, '{kind == "jpg" ? ["-background", "white", "-alpha", "remove"] : []}', '{output}']
      - name: Watermark
        task: Watermark photos
        about: Puts your logo or signature on each copy.
        parameters:
          mark: {label: Logo, file: true}
          place: {label: Place, choices: {Bottom right: SouthEast, Bottom left: SouthWest, Top right: NorthEast, Top left: NorthWest, Middle: Center}}
          width: {label: Width in pixels, value: '[1-9]\d{0,3}', default: '400'}
          opacity: {label: Strength, choices: {Medium: '0.6', Faint: '0.3', Solid: '1'}}
        output: '{stem(file)}-marked{ext(file)}'
        run: ['{program}', '{file}', -auto-orient, +repage, 'null:', (, '{mark}', +repage, -resize, '{width}', -alpha, set, -channel, A, -evaluate,
          multiply, '{opacity}', +channel, ),
          -gravity, '{place}', -geometry, '{place == "Center" ? "+0+0" : "+24+24"}', -layers, composite, '{output}']
      - name: Sharpen
        task: Retouch photos
        about: Brings out edges and fine detail.
        parameters:
          sigma: {label: Strength, choices: {Medium: '2', Light: '1', Strong: '4'}}
        output: '{stem(file)}-sharp{ext(file)}'
        run: ['{program}', '{file}', -unsharp, '0x{sigma}', '{output}']
      - name: Remove noise
        task: Retouch photos
        about: Smooths speckles and keeps edges.
        parameters:
          window: {label: Strength, choices: {Light: '3', Medium: '5', Strong: '9'}}
        output: '{stem(file)}-clean{ext(file)}'
        run: ['{program}', '{file}', -statistic, median, '{window}', '{output}']
      - name: Blur
        task: Retouch photos
        about: Softens the whole picture.
        parameters:
          sigma: {label: Radius in pixels, value: '\d{1,3}(\.\d+)?', default: '8'}
        output: '{stem(file)}-soft{ext(file)}'
        run: ['{program}', '{file}', -blur, '0x{sigma}', '{output}']
  syntax: word
  options:
    # Local operators. Context is the rows that one reads around a pixel, and work its seconds for a million pixels.
    # With a radius of 0, a kernel ends where its weights fall below one part in 65,535.
    blur:
      names: [-blur, -unsharp]
      value: &radiusAndSigma '[\d.]+(x[\d.]+)?([+-][\d.]+%?){0,2}'
      context: &reach 'let radius = float(capture(value, `^[\d.]+`)); radius > 0 ? ceil(radius) + 1 : 4 * max(1, float("0" + capture(value, `x([\d.]+)`))) + 2'
      work: '0.02 * max(float(capture(value, `^[\d.]+`)), 4 * float("0" + capture(value, `x([\d.]+)`)) + 1)'
    kernel:
      names: [-gaussian-blur, -gaussian, -sharpen, -edge, -paint]
      value: *radiusAndSigma
      context: 'let radius = float(capture(value, `^[\d.]+`)); radius > 0 ? ceil(radius) + 1 : 3 * max(1, float("0" + capture(value, `x([\d.]+)`))) + 3'
      work: &area 'let radius = float(capture(value, `^[\d.]+`)); 0.009 * (radius > 0 ? radius + 1 : 3 * float("0" + capture(value, `x([\d.]+)`)) + 3) ** 2'
    selective: {names: [-selective-blur], value: *radiusAndSigma, context: *reach, work: *area}
    streak:
      names: [-motion-blur, -kuwahara]
      value: *radiusAndSigma
      context: '2 * max(float(capture(value, `^[\d.]+`)), 5 * float("0" + capture(value, `x([\d.]+)`)) + 5) + 6'
      work: '1'
    window:
      names: [-median, -mode]
      value: &window '[1-9]\d*(x[1-9]\d*)?([+-][\d.]+%?)?'
      context: &windowRows 'max(map(findAll(capture(value, `^[\dx]+`), `\d+`), int(#)))'
      work: '0.1 * int(capture(value, `\d+`)) ** 2'
    adaptive: {names: [-lat], value: *window, context: *windowRows, work: '0.1'}
    statistic:
      names: [-statistic]
      value: ['(?i)gradient|maximum|minimum|mean|median|mode|nonpeak|standarddeviation', '[1-9]\d*(x[1-9]\d*)?']
      context: 'max(map(findAll(values[1], `\d+`), int(#)))'
      work: '0.1 * int(capture(values[1], `\d+`)) ** 2'
    morphology:
      names: [-morphology]
      value:
        - '(?i)(dilate|erode|open|close|smooth|edge(in|out)?|tophat|bottomhat)(:[1-9]\d?)?'
        - '(?i)(disk|square|diamond|octagon|plus|cross)(:\d+(\.\d+)?)?'
      context: '4 * max(1, float("0" + capture(values[0], `\d+`))) * max(5, ceil(float("0" + capture(values[1], `[\d.]+`))))'
      work: '0.03 * max(2, float("0" + capture(values[1], `[\d.]+`))) ** 2'
    convolve:
      names: [-convolve]
      value: '-?[\d.]+(, ?-?[\d.]+)*'
      context: 'ceil(len(split(value, ",")) ** 0.5)'
      work: '0.003 * len(split(value, ","))'
    speckle: {names: [-despeckle, -enhance], context: '34', work: '1'}
    toggle: {names: [-negate, +negate, -flop, -contrast, +contrast], work: '0.02'}
    tone:
      names: [-gamma, -level, +level, -modulate, -brightness-contrast, -sigmoidal-contrast, +sigmoidal-contrast, -threshold,
        -black-threshold, -white-threshold, -solarize, -colorize, -tint]
      value: '[-+\d.,x%]+'
      work: '0.05'
    arithmetic:
      names: [-evaluate, -function]
      value: ['(?i)add|subtract|multiply|divide|pow|log|min|max|set|polynomial|sinusoid|arctan', '[-+\d.,%]+']
      work: '0.05'
    recolor: {names: [-opaque, +opaque, -transparent], value: '[\w#(),.% ]+', work: '0.02'}
    gray: {names: [-grayscale], value: '(?i)rec(601|709)luma|average|lightness|brightness', work: '0.05'}
    space: {names: [-colorspace], value: '(?i)gray|srgb|rgb|lab|hsl|cmyk|ycbcr', work: '0.1'}

    setting:
      names: [-quality, -compress, -interlace, -sampling-factor, -density, -units, -channel, -fill, -fuzz, -background,
        -bordercolor, -gravity, -filter, -dither, -pointsize, -stroke, -strokewidth]
      value: '[\w#(),.%: -]+'
    defined: {names: [-define], value: '(png|webp|tiff|filter):[\w:-]+=[\w.,-]+|jpeg:(extent|optimize-coding|dct-method)=\w+|quantum:(format=(floating-point|unsigned)|scale=1)'}
    beyond: {names: [-virtual-pixel], value: '(?i)edge|mirror|black|white|gray|transparent|background'}
    reset: [+channel, +gravity, +dither, -strip, -quiet]
    limit: {names: [-limit], value: ['(?i)memory|map|area|disk|thread', '[\w.]+'], only: user}

    # Operators on the whole image run in every piece if they come first, and otherwise after the join.
    global:
      names: [-resize, -scale, -sample, -thumbnail, -adaptive-resize, -rotate, -shave, -border, -extent, -chop, -roll, -repage,
        -contrast-stretch, -linear-stretch, -sepia-tone, -emboss, -charcoal, -adaptive-blur, -adaptive-sharpen,
        -vignette, -swirl, -implode, -deskew, -posterize]
      value: '[-+\d.,x%!<>^]+'
      work: '0.1'
    crop: {names: [-crop], value: '[\d.]+%?x[\d.]+%?[+-]\d+[+-]\d+!?'}
    globalSwitch:
      names: [-normalize, -equalize, -auto-level, -auto-gamma, -auto-orient, -flip, -transpose, -transverse, -trim, +repage, -flatten]
      work: '0.05'
    alpha: {names: [-alpha], value: '(?i)on|off|set|remove|opaque'}
    # These also steer the writer, so they can only come after the strips.
    closing: {names: [-depth, -type, -colors], value: '\w+'}
    closingSwitch: [-monochrome]

    overlay: {names: ['('], role: side, value: '(?i)[^\[\]%:@*?{}~]+\.(png|jpe?g|tiff?|bmp|gif|webp)', whole: brings in a second image}
    overlayPlace: {names: [-geometry], value: '[+-]\d+[+-]\d+', whole: places a second image}
    overlayAll: {names: [-layers], value: composite, whole: joins two images}
    overlayEnd: {names: [')', -composite, 'null:'], whole: joins two images}

    # These are for the pages of a PDF.
    numbering: {names: [-scene], value: '\d{1,6}', default: '0', only: user}
    apart: {names: [+adjoin], only: user}
    pageSetting: {names: [-define], value: 'pdf:use-(crop|trim)box=\w+', only: user}

    pieceValue: {names: [-set], value: ['depth|date:(create|modify)', '[\dT:+-]+'], only: piece}
    pieceUnset: {names: [+set], value: '[a-z:-]+', only: piece}
    tool: {names: [mogrify, identify, composite, montage, compare, convert], whole: is another tool, only: user}
    monitor: {names: [-monitor], only: user}
    help: {names: [-version, --version, -help, --help], only: user}
  operands:
    source: {role: input, value: '(?i)[^\[\]%:@*?{}~]+\.(png|jpe?g|tiff?|bmp|p[bgpn]m|gif|webp|tga|miff|pdf)'}
    target: {role: output, value: '(?i)([^\[\]%:@*?{}~]+|[^\[\]%:@*?{}~]*%(0[1-9])?d[^\[\]%:@*?{}~/]*)\.(png|jpe?g|tiff?|bmp|p[bgpn]m|gif|webp|tga|miff)'}
  let:
    pdf: lower(ext(source)) == ".pdf"
    # ImageMagick would have Ghostscript draw every page to count them.
    pages:
      view: true
      run: [gs, -q, -dNODISPLAY, -dSAFER, -dBATCH, '--permit-file-read={source}', '-sCounted={source}', -c,
        'Counted (r) file runpdfbegin (pages ) print pdfpagecount =']
      pick: '(?m)^pages ([1-9]\d*)$'
    dots: 'float(capture(findLast(parsed[:findIndex(parsed, .key == "source")], .name == "-density")?.value ?? "72", `^[\d.]+`))'
    perPage: '(dots / 100) ** 2 * (0.08 + work + (lower(ext(target)) == ".png" ? 0.1 : 0))'
    # PNG's encoder is the one part of a plain resize that strips can share, as a strip's own resize would round differently.
    encoding: >-
      !pdf && none(middle, .key in localKeys) && reshaped && lower(ext(target)) == ".png" && none(steps, .name == "-quality" || .key == "defined")
      && (zingFlags.share || size(source) > 125000) && header matches ` (srgb|gray)( +[\d.]+)?;` ? 0.4 : 0
    localKeys: '["blur", "kernel", "selective", "streak", "window", "adaptive", "statistic", "morphology", "convolve", "speckle", "toggle", "tone",
      "arithmetic", "recolor", "gray", "space"]'
    settingKeys: '["setting", "defined", "beyond", "reset"]'
    # convert applies operators that come before the image once it has read it.
    early: 'program == "convert" && parsed[0].key in localKeys && all(parsed[:findIndex(parsed, .key == "source")], .key in localKeys || .name == "-quality")'
    given: 'filter(parsed, .key not in ["target", "limit", "monitor"])'
    steps: 'early ? concat(filter(given, .key == "source"), filter(given, .key != "source")) : given'
    # The steps fall into a head, a stretch of local operators that is shared out, and a tail.
    opens: 'findIndex(steps, .context > 0) ?? findIndex(steps, .key in localKeys) ?? len(steps)'
    begins: '(findLastIndex(steps[:opens], .key not in localKeys && .key not in settingKeys) ?? -1) + 1'
    ends: 'begins + (findIndex(steps[begins:], .key not in localKeys && .key not in settingKeys) ?? (len(steps) - begins))'
    head: steps[:begins]
    middle: steps[begins:ends]
    reach: int(ceil(sum(middle, .context)))
    reshaped: 'any(head, .key != "source" && .key not in settingKeys)'
    # -ping reads only the header, which needn't show a palette or alpha.
    facts:
      run:
        - '{program}'
        - '{reshaped || reach == 0 && !(source matches `(?i)\.jpe?g$`) ? [] : "-ping"}'
        - '{map(head, .words)}'
        - '{["-format", "%w %h %g %z %C %q %[date:create] %[date:modify] %[channels] %r;", "info:"]}'
    image: 'split(trimSuffix(facts, ";"), " ")'
    megapixels: int(image[0]) * int(image[1]) / 1e6
    build: {run: ['{program}', -version]}
    unframed: image[2] == image[0] + "x" + image[1] + "+0+0"
    grey: facts contains " gray"
    floats: build contains "HDRI"
    # MIFF writes properties among its own fields, so one with the name of a field would change how a strip is read.
    fields: >-
      ["id", "version", "class", "colors", "colorspace", "columns", "rows", "depth", "compression", "endian", "matte", "alpha-trait",
       "channel-mask", "number-channels", "number-meta-channels", "montage", "profile", "type", "quantum:format", "quantum:polarity"]
    # Encoding a PNG is slow, so pieces do it, unless its form depends on the whole image or the user has chosen it.
    stitched: >-
      lower(ext(target)) == ".png" && ends == len(steps) && image[3] in ["8", "16"] && unframed
      && facts matches ` (srgb|gray) ` && (image[4] == "JPEG" || facts contains "DirectClass")
      && none(steps, .key in ["defined", "recolor", "beyond"] || .name in ["-quality", "-compress", "-interlace", "-channel", "-threshold", "-lat"])
      && (image[4] == "JPEG" || lower(ext(source)) == ".png" && size(source) > 1e6 * stored || int(colours) > (grey ? 16 : 256))
    # A PNG records its input's dates, which are not those of a donor's copy.
    dates: 'image[6] == "" || any(steps, .name == "-strip") ? [] : ["-set", "date:create", image[6], "-set", "date:modify", image[7]]'
    # An image of few colours gets a palette, and strips can't agree on one.
    colours: {run: ['{program}', '{staged(source)}', -sample, 128x128!, -format, '%k', 'info:']}
    seconds: megapixels * (sum(middle, .work) + encoding)
    # The facts of a reshaped image cost as much as reshaping it, so its size is first guessed from the file's header.
    header: {run: ['{program}', -ping, '{staged(source)}', -format, '%w %h %[channels];', 'info:']}
    stored: 'int(capture(header, `^\d+`)) * int(capture(header, ` (\d+)`)) / 1e6'
    guessed: >-
      let geometry = findLast(head, .name in ["-resize", "-scale", "-sample", "-thumbnail", "-adaptive-resize", "-crop"] &&
      .value matches `^x?\d`)?.value ?? "100%";
      let sides = map(findAll(capture(geometry, `^[\d.x%]+`), `\d+(?:\.\d+)?`), float(#));
      sides[0] * sides[-1] * (geometry contains "%" ? stored / 1e4 : 1e-6)
  # No usual file holds more than 30 pixels in a byte. What every piece repeats must be small beside what they share.
  # A few changes of tone take less time than carrying the pixels, unless the pieces also encode them.
  small: >-
    let rate = sum(middle, .work) + encoding;
    pdf ? size(source) < 20000 || dots < 100 && size(source) < 1e6 || int(pages) * perPage < 1.5
    : size(source) * 30e-6 * rate < 1.5 || reach == 0 && rate < 0.3 && lower(ext(target)) != ".png"
    || reshaped && guessed * rate < 1.5 + 2 * stored * sum(head, .work)
  whole:
    - {when: help, why: '{program} only prints its help or version', fails: true}
    - {when: 'target == "" || last(parsed).key != "target"', why: the command doesn't end with an output}
    - {when: 'env("MAGICK_CONFIGURE_PATH") + env("SOURCE_DATE_EPOCH") != ""', why: the environment holds further settings}
    - {when: '!pdf && (target contains "%" || any(parsed, .key in ["numbering", "apart", "pageSetting"]))', why: only the pages of a PDF are numbered}
    - {when: 'pdf && any(parsed, .name in ["-flatten", "-thumbnail"])', why: '-flatten and -thumbnail depend on all pages; -alpha remove and -resize split'}
    - {when: 'pdf && !(target contains "%" || target matches `(?i)\.(png|jpe?g)$`)', why: 'the pages go into one file; put %d in its name to split'}
    - {when: 'pdf && target matches `(?i)\.(gif|tiff?|miff)$`', why: 'each file would record its place among the pages; PNG, JPEG and WebP split'}
    - {when: pdf && pages == "1", why: the PDF has one page}
    - {when: '!pdf && count(split(facts, ";"), # != "") != 1', why: the input holds several images}
    - {when: '!pdf && facts matches ` \d+\.[1-9]\d* `', why: the image has channels besides its colours and alpha}
    - {when: '!pdf && reach == 0 && facts contains "PseudoClass"', why: 'the command changes a palette, and not pixels'}
    - {when: '!pdf && any(head, .key == "alpha") && any(steps[ends:], .key == "alpha")', why: -alpha could bring back a channel that strips lack}
    - {when: '!pdf && any(middle, .name == "-flop") && !unframed', why: -flop moves the image on its canvas}
    - when: >-
        !pdf && any(steps[:ends], .name == "-channel" && !(.value matches `(?i)^(rgba?|all|default|a|alpha)$`))
        && (grey || any(steps[:ends], .key == "gray" || lower(.value) == "gray"))
      why: -channel would put colour in a grey image
  threaded: 'true'
  env: {MAGICK_THREAD_LIMIT: '{threads}', OMP_NUM_THREADS: '{threads}'}
  split:
    - when: pdf
      view:
        why: Ghostscript draws the pages with the fonts that it finds
        files: 'filter(map(["/.fonts", "/.fonts.conf", "/.local/share/fonts", "/.config/fontconfig", "/.config/ImageMagick", "/.magick"],
          env("HOME") + #), exists(#))'
        variables: [GS_LIB, GS_FONTPATH, GS_OPTIONS]
      range: int(pages)
      unit: page
      run:
        - '{program}'
        - '{map(filter(parsed, .key not in ["target", "numbering", "monitor"]), .key == "source" ? sprintf("%s[%d-%d]", source, from, to - 1) : .typed)}'
        - '{["-scene", int(numbering) + from, piecePrefix + "page-%d" + ext(target)]}'
      cost: {seconds: int(pages) * perPage, startup: 0.2, bytes: int(pages) * (dots / 100) ** 2 * 2e5}
      outputs:
        - from: 'page-{int(numbering) + n}{ext(target)}'
          to: '{sprintf(target contains "%" ? target : noext(target) + "-%d" + ext(target), int(numbering) + n)}'
          texts: &dated {'date:create': '{stat(source).changed}+00:00'}
    - when: >-
        (any(middle, .key in localKeys) || encoding > 0 && stitched) && any(head, .key == "source") && image[5] in ["8", "16"]
        && none(head, .key startsWith "closing") && none(steps[:ends], .name == "-compress" && .value matches `(?i)fax|group4`)
      range: int(image[1])
      unit: row
      min_units: 4 * reach + 16
      run:
        - '{program}'
        - '{map(head, .words)}'
        - +gravity
        - +repage
        - -crop
        - '{image[0]}x{min(to + reach, total) - max(from - reach, 0)}+0+{max(from - reach, 0)}'
        - +repage
        - '{map(middle, .words)}'
        - +gravity
        - +channel
        - -crop
        - '{image[0]}x{to - from}+0+{min(from, reach)}'
        - +repage
        # A strip for the join keeps every bit that the plain command would hold in memory. One to stitch is compressed again.
        - >-
          {stitched ? concat(dates, ["-define", "png:compression-level=1", "strip.png"])
          : concat(["-strip"], flatten(map(fields, ["+set", #])), floats ? ["-define", "quantum:scale=1"] : [],
            ["-define", "quantum:format=" + (floats ? "floating-point" : "unsigned"), "-set", "depth", floats ? "32" : "16", "-compress", "None", "strip.miff"])}
      cost:
        seconds: seconds
        # Every piece decodes the whole image, and works on the rows around its own.
        startup: 0.03 + megapixels * (0.015 + sum(head, .work)) + seconds * 2 * reach / int(image[1])
        bytes: 'megapixels * (stitched ? 2e6 : floats ? 12e6 : 6e6)'
      outputs:
        - {when: stitched, from: strip.png, to: '{target}', merge: {rule: stitch, strict: true}}
        - when: '!stitched'
          from: strip.miff
          to: '{target}'
          # The strips give only pixels. All else comes from the input itself, put through the same operators at the size of one pixel.
          join:
            - '{program}'
            - '{["-define", "quantum:scale=1", "("]}'
            - '{pieces}'
            - '{["-append", ")", "+define", "quantum:scale", "("]}'
            - '{map(head, .words)}'
            - '{["-sample", "1x1!"]}'
            - '{map(middle, .words)}'
            - '{["-sample", image[0] + "x" + image[1] + "!", ")", "+swap", "+channel"]}'
            - '{["-copy", image[0] + "x" + image[1] + "+0+0", "+0+0", "+delete", "-repage", image[2]]}'
            - '{findLast(steps[:ends], .name in ["-channel", "+channel"])?.words ?? []}'
            - '{map(steps[ends:], .words)}'
            - '{result}'
  why: >-
    {let wide = uniq(map(filter(steps, .key in ["global", "globalSwitch", "crop", "alpha", "closing", "closingSwitch"]), .name));
    any(middle, .key in localKeys) ? (find(steps[:ends], .key startsWith "closing" ||
    .name == "-compress")?.name ?? "an operator") + " must come later to split"
    : len(wide) > 0 ? join(wide, " and ") + " can't be done in strips; for many images, use mogrify or zing each"
    : "the command only changes the format; for many images, use mogrify or zing each"}
  unsplit:
    when: '!pdf'
    run: ['{program}', '{args}']
    outputs: [{from: '{staged(target)}', to: '{target}', texts: *dated}]
  compare:
    # These two hold dates.
    - {files: '(?i)\.png$', pixels: true}
    - {files: '(?i)\.miff$', run: [identify, -format, '%wx%h %g %z %[channels] %r %C %Q %[orientation] %x %c %#\n', '{file}']}
  probe:
    steps:
      - {run: ['{program}', -version], expect: 'ImageMagick [\w.-]+ Q\d+(-HDRI)?'}
      - {run: ['{program}', 'rose:', -resize, 50%, -gaussian-blur, 0x2, -format, '%wx%h %#', 'info:'], expect: '35x23 \w{64}'}
  examples:
    - name: a blur needs rows from the next strip
      prepare: &photo [[convert, 'rose:', -resize, 300%, -quality, '85', in.jpg]]
      run: [convert, in.jpg, -gaussian-blur, 0x4, -negate, out.png]
    - name: strips that are white, grey and in colour are stitched
      prepare: [[convert, -size, 70x60, 'xc:white', 'gradient:', 'rose:', -append, +repage, -depth, '8', 'png24:in.png']]
      run: [convert, in.png, -blur, 0x1, -sharpen, 2x1, out.png]
    - name: a palette is kept
      prepare: [[convert, 'rose:', -colors, '60', 'png8:in.png']]
      run: [convert, in.png, -negate, out.png]
      whole: true
    - name: floating-point samples
      prepare: [[convert, 'rose:', -depth, '32', -define, 'quantum:format=floating-point', -compress, zip, in.tif]]
      run: [convert, in.tif, -blur, 0x2, out.tif]
    - name: text, background and resolution
      prepare: [[convert, 'rose:', -background, red, -set, Scene, Garden, -set, Resolution, 1920x1080, -set, note, 'a \"red\" rose', in.png]]
      run: [convert, in.png, -blur, 0x2, -quality, '95', out.png]
    - name: operators on the whole image before and after
      prepare: *photo
      run: [convert, in.jpg, -resize, 150%, -colorspace, Gray, -unsharp, 0x2+1+0.02, -median, '3', -normalize, -quality, '70', out.jpg]
    - name: transparency and 16 bits, over the input
      prepare: [[convert, -size, 90x120, 'gradient:red-none', -swirl, '90', in.png]]
      run: [convert, in.png, -channel, RGBA, -blur, 0x3, -morphology, Open, 'Disk:2', in.png]
    - name: a resize, whose encoding is shared
      prepare: *photo
      run: [convert, in.jpg, -resize, 130%, out.png]
    - name: nothing local to share out
      prepare: *photo
      run: [convert, in.jpg, -equalize, out.jpg]
      whole: true
