version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0', covers: ffmpeg 5.1 to 9}
app:
  name: ffmpeg
  summary: Transcodes one video by ranges of frames. Audio and all else go through the plain command once.
  form:
    title: FFmpeg
    about: Shrink and convert videos
    icon: video
    install: Install the ffmpeg package, or see ffmpeg.org.
    accepts: [mp4, mkv, mov, avi, webm, m4v, mpg, mpeg, ts, mts, m2ts, flv, wmv, 3gp, ogv, y4m]
    presets:
      - name: Smaller for sharing
        about: An MP4 that plays everywhere.
        parameters:
          height: {label: Size, choices: {Up to 720p: '720', Up to 1080p: '1080', Up to 480p: '480', As it is: '16384'}}
          crf: {label: Quality, choices: {Good: '26', High: '21', Smallest file: '31'}}
        output: '{stem(file)}-small.mp4'
        run: [ffmpeg, -n, -i, '{file}', -vf, 'scale=-2:min({height}\, trunc(ih/2)*2)', -c:v, libx264, -crf, '{crf}', -pix_fmt, yuv420p,
          -c:a, aac, -movflags, +faststart, '{output}']
      - name: HEVC archive
        about: High quality in less space, with the sound untouched.
        parameters:
          crf: {label: Quality, choices: {High: '22', Highest: '18', Good: '26'}}
        output: '{stem(file)}-hevc.mkv'
        run: [ffmpeg, -n, -i, '{file}', -map, '0:V:0', -map, '0:a?', -c:v, libx265, -crf, '{crf}', -c:a, copy, '{output}']
      - name: AV1
        about: The smallest files, for recent players.
        parameters:
          crf: {label: Quality, choices: {Good: '35', High: '27', Smallest file: '45'}}
        output: '{stem(file)}-av1.mp4'
        run: [ffmpeg, -n, -i, '{file}', -c:v, libsvtav1, -crf, '{crf}', -preset, '7', -c:a, aac, '{output}']
      - name: WebM for the web
        about: VP9 and Opus, which every browser plays.
        output: '{stem(file)}-web.webm'
        run: [ffmpeg, -n, -i, '{file}', -c:v, libvpx-vp9, -crf, '33', -b:v, '0', -cpu-used, '2', -c:a, libopus, -ac, '2', '{output}']
      - name: ProRes for editing
        about: Large files that editors scrub through smoothly.
        output: '{stem(file)}-prores.mov'
        run: [ffmpeg, -n, -i, '{file}', -c:v, prores_ks, -profile:v, '2', -c:a, pcm_s16le, '{output}']
  syntax: word

  options:
    input: {names: -i, role: input, repeat: true}
    replace: -y
    keep: -n
    quiet: [-hide_banner, -nostdin, -stats, -nostats]
    logLevel: {names: [-v, -loglevel, -stats_period], value: '.*'}
    excerpt: {names: [-ss, -t, -to], value: '(\d+:){0,2}\d+(\.\d{0,6})?s?|\d+(\.\d{0,3})?ms'}
    probing: {names: [-analyzeduration, -probesize, -thread_queue_size], value: '\d+[kKMG]?'}
    mapping: {names: -map, value: '.*'}
    codec: {names: [-c, -codec, -vcodec, -acodec, -scodec], suffix: '(:[vVasdt])?(:\d+)?', value: '[\w-]+'}
    muxer: {names: -f, value: 'mp4|mov|ipod|matroska|webm|avi|mpegts'}

    # No filter here loads code, opens a socket, writes a file or reports on the whole input.
    filters:
      names: [-vf, -af, -filter, -filter_complex, -lavfi]
      suffix: &stream '(:[vVas])(:\d+)?'
      value: >-
        (?:\s*(?:\[[\w:]+\]\s*)*(?:ass|atadenoise|avgblur|boxblur|bwdif|cas|chromakey|colorbalance|colorchannelmixer|colorkey|colorlevels|colormatrix|colorspace|colortemperature|copy|crop|curves|deband|deblock|decimate|deflicker|delogo|drawbox|drawgrid|drawtext|edgedetect|eq|exposure|fade|fieldmatch|format|fps|framerate|framestep|gblur|gradfun|hflip|hqdn3d|hue|lenscorrection|lut|lut1d|lut3d|lutrgb|lutyuv|minterpolate|monochrome|mpdecimate|negate|nlmeans|noise|null|nullsink|overlay|pad|reverse|rotate|scale|select|setdar|setfield|setparams|setpts|setrange|setsar|settb|showinfo|smartblur|split|subtitles|tmix|tonemap|transpose|trim|unsharp|vflip|vibrance|vignette|yadif|zscale|acompressor|adelay|afade|afftdn|aformat|alimiter|anull|aresample|bass|channelmap|compand|dynaudnorm|equalizer|highpass|loudnorm|lowpass|pan|treble|volume)(?:=(?:'[^']*'|\\.|[^,;\['\\])*)?\s*(?:\[[\w:]+\]\s*)*(?:[,;]|$))+
    frameRate: {names: -r, suffix: *stream, value: '\d+(\.\d{1,3}|/\d+)?|ntsc|pal|film|ntsc-film'}
    pacing: {names: [-fps_mode, -vsync], suffix: *stream, value: 'auto|-1|passthrough|0|cfr|1|vfr|2'}

    # Options of a video encoder or of the picture.
    picture:
      names: [-pix_fmt, -s, -aspect, -sws_flags, -color_range, -colorspace, -color_primaries, -color_trc,
        -chroma_sample_location, -field_order, -top, -crf, -qp, -preset, -tune, -level, -g, -keyint_min,
        -sc_threshold, -bf, -refs, -b_strategy, -coder, -context, -slices, -slicecrc, -qmin, -qmax, -qcomp,
        -aq-mode, -aq-strength, -psy-rd, -rc-lookahead, -mbd, -trellis, -cmp, -subcmp, -me_range, -subq,
        -cpu-used, -speed, -deadline, -quality, -usage, -row-mt, -tile-columns, -tile-rows, -tiles, -lossless,
        -lag-in-frames, -auto-alt-ref, -arnr-maxframes, -arnr-strength, -frame-parallel, -tune-content,
        -vendor, -bits_per_mb, -quant_mat, -alpha_bits, -mbs_per_slice, -vprofile, -umv, -aiv, -obmc]
      suffix: *stream
      value: '[\w.:/+,-]+'
    tuning:
      names: [-x264-params, -x264opts, -x265-params, -svtav1-params, -aom-params]
      suffix: *stream
      value: >-
        (?:(?:no-)?(?:crf|qp|lossless|keyint|min-keyint|scenecut|scd|open[-_]gop|bframes|b[-_]adapt|b[-_]pyramid|ref|weightb|weightp|rc[-_]lookahead|lookahead|mbtree|cutree|qcomp|qpmin|qpmax|ipratio|pbratio|aq[-_]mode|aq[-_]strength|psy|psy[-_]rd|psy-rdoq|rd|rdoq-level|deblock|sao|limit-sao|strong-intra-smoothing|rect|amp|ctu|me|merange|subme|trellis|partitions|direct|8x8dct|cabac|fast[-_]pskip|dct[-_]decimate|chroma[-_]qp[-_]offset|level|level-idc|high-tier|profile|tff|bff|interlaced|colorprim|transfer|colormatrix|range|chromaloc|hdr|hdr-opt|hdr10|hdr10-opt|master-display|max-cll|repeat-headers|aud|info|log-level|pools|frame-threads|stitchable|cpu-independent|tune|preset|film-grain|film-grain-denoise|fast-decode|enable-[a-z-]+|qm-min|qm-max|sharpness|tile-rows|tile-columns|color-primaries|transfer-characteristics|matrix-coefficients|color-range|mastering-display|content-light|lp)(?:=[^:\\']*)?(?::|$))+

    # Options of any encoder.
    quality: {names: [-q, -qscale, -global_quality], suffix: *stream, value: '[\d.]+'}
    bitrate: {names: [-b, -vb, -maxrate, -minrate, -bufsize], suffix: *stream, value: '[\d.]+[kKMG]?'}
    coding: {names: [-profile, -strict, -compression_level], suffix: *stream, value: '[\w.-]+'}
    flags: {names: -flags, suffix: *stream, value: '([+-]?(ildct|ilme|cgop|mv4|aic|loop|qpel|bitexact|global_header))+'}
    threading: {names: [-threads, -filter_threads, -filter_complex_threads], suffix: *stream, value: '\d+|auto'}

    # Options that only the join needs.
    without: [-an, -sn, -dn, -ignore_unknown]
    sound:
      names: [-ac, -ar, -ab, -aq, -sample_fmt, -channel_layout, -ch_layout, -vbr, -application, -cutoff, -frame_duration, -mapping_family, -aac_coder]
      suffix: *stream
      value: '[\w.()+-]+'
    labels: {names: [-metadata, -map_metadata, -map_chapters, -disposition, -tag, -vtag, -atag, -timecode], suffix: '(:\w+)*', value: '.*'}
    layout: {names: [-brand, -write_tmcd, -video_track_timescale, -max_muxing_queue_size, -max_interleave_delta, -default_mode, -muxdelay, -muxpreload], value: '[\w.]+'}
    movFlags: {names: -movflags, value: '([+-]?(faststart|use_metadata_tags|write_colr|disable_chpl|frag_keyframe|empty_moov|default_base_moof))+'}
    muxFlags: {names: -fflags, value: '(\+?(bitexact|genpts))+'}
    soundFilters: {names: -bsf, suffix: ':a(:\d+)?', value: aac_adtstoasc}

    sourceTimes: {names: -copyts, only: piece}
    report: {names: -progress, value: 'pipe:2', only: piece}

    passes: {names: -pass, suffix: '(:v(:0)?)?', value: '[123]'}
    passLog: {names: -passlogfile, suffix: '(:v(:0)?)?', value: '.+', default: ffmpeg2pass, only: user}
    counted: {names: [-frames, -vframes, -force_key_frames], suffix: *stream, value: '[^/]*', whole: counts frames from the start of the file}
    shortest: {names: -shortest, whole: ends the video when another stream ends}
    noVideo: {names: -vn, whole: leaves no video to share out}
    about: {names: [-version, -buildconf, -formats, -codecs, -encoders, -decoders, -filters, -pix_fmts, -L], only: user}
    otherSwitch: {names: [-re, -start_at_zero, -accurate_seek, -noaccurate_seek, -autorotate, -noautorotate, -bitexact, -benchmark, -xerror], only: user, whole: is not known to be safe in pieces}
    other: {pattern: '-.+', value: '.*', only: user, whole: is not known to be safe in pieces}
  operands:
    target: {role: output}

  overwrite: "replace && keep ? 'refuse' : replace ? 'replace' : keep || any(parsed, .name == '-nostdin') ? 'refuse' : 'ask'"
  threaded: "true"
  # Below this, the encoder is done before another machine could help.
  small: "sum(input, size(#)) < (any(args, # matches 'x265|av1|vp9|webm|slower|slow$|placebo') ? 80000 : 400000)"
  progress: '^frame=(\d+)$'
  # A piece sees the fonts that it is sent, and never a donor's own.
  env: {FONTCONFIG_PATH: ., FONTCONFIG_FILE: zing-fonts.conf}

  let:
    lastFile: len(input)
    before: filter(parsed, .file < lastFile && .key not in ['replace', 'keep', 'quiet', 'logLevel', 'filters', 'threading'])
    after: >-
      filter(parsed, (.file == lastFile || .name in ['-filter_complex', '-lavfi'])
        && .key not in ['target', 'replace', 'keep', 'quiet', 'logLevel', 'passLog'])

    # The options that the output's first video stream gets, and no other kind of stream needs.
    forVideo: >-
      filter(after, .suffix in [':v', ':V', ':v:0', ':V:0'] && .key not in ['codec', 'labels']
        || .suffix == '' && (.key in ['picture', 'tuning', 'frameRate', 'pacing', 'bitrate', 'passes'] || .name in ['-vf', '-filter', '-filter_complex', '-lavfi', '-profile']))
    ofVideo: "filter(after, # in forVideo || .suffix == '' && .key in ['quality', 'coding', 'flags'])"
    graph: findLast(forVideo, .key == 'filters')
    complex: graph?.name in ['-filter_complex', '-lavfi']
    givenRate: findLast(forVideo, .key == 'frameRate')?.value
    seconds: >-
      fromPairs(map(filter(parsed, .key == 'excerpt'),
        [string(.file) + .name, reduce(split(trim(.value, 'ms'), ':'), #acc * 60 + float(#), 0) / (.value endsWith 'ms' ? 1000 : 1)]))
    seeks: seconds['0-ss'] != nil
    outputStart: seconds[string(lastFile) + '-ss']
    lengths: >-
      map(0..lastFile, let n = string(#);
        seconds[n + '-t'] ?? (seconds[n + '-to'] == nil ? nil : seconds[n + '-to'] - (seconds[n + '-ss'] ?? 0)))

    # The seconds that one core takes to encode a pixel, for each family of encoders.
    preset: findLast(ofVideo, .name in ['-preset', '-cpu-used', '-speed'])?.value ?? ''
    pixelCosts: >-
      let named = {ultrafast: 0.15, superfast: 0.25, veryfast: 0.4, faster: 0.6, fast: 0.8, slow: 1.7, slower: 3.5, veryslow: 7, placebo: 25}[preset] ?? 1;
      let level = preset matches '^\\d+$' ? int(preset) : nil;
      let haste = any(ofVideo, .value == 'realtime') ? 0.2 : 1;
      {x264: 35e-9 * named, x265: 120e-9 * named, svtav1: 60e-9 * 0.65 ** ((level ?? 9) - 9), mpeg: 5e-9, intra: 25e-9,
        aom: 3000e-9 * haste * 0.55 ** (min(level ?? 1, 7) - 1), vp9: 300e-9 * haste * 0.7 ** (min(level ?? 1, 5) - 1)}
    namedEncoder: >-
      findLast(after, .name == '-vcodec' || .key == 'codec' && .suffix matches '^:[vV]')?.value
        ?? {'.webm': 'vp9', '.avi': 'mpeg', '.ts': 'mpeg', '.mts': 'mpeg', '.m2ts': 'mpeg'}[lower(ext(target))] ?? 'x264'
    probed:
      run: [ffprobe, -v, error, -of, json, -select_streams, 'V:0', -show_entries, 'stream=width,height,avg_frame_rate:format=duration', '{staged(input[0])}']
      as: json

  whole:
    - {when: about || len(input) == 0 || target == '', why: there is nothing to transcode, fails: true}
    - {when: replace && keep, why: -y and -n contradict each other, fails: true}
    - {when: "target == '-' || target contains '%' || target matches '^[[:alnum:]+.-]+:' || any(input, # matches '^[[:alnum:]+.-]+:')", why: a name is not that of a plain file}
    - {when: "any(input, absolute(#) == absolute(target))", why: the output is also an input, fails: true}
    - {when: "any(parsed, .file > lastFile && .key not in ['replace', 'keep', 'quiet', 'logLevel']) || any(parsed, .key == 'target' && .file < lastFile)", why: the output is not the last argument}
    - when: any(before, .key not in ['input', 'excerpt', 'probing', 'muxFlags'] || .key == 'muxFlags' && .value contains 'bitexact') || any(parsed, .file < lastFile && .name in ['-vf', '-af', '-filter'])
      why: of the options before an input, only -ss, -t, -to, -fflags +genpts and those of probing are known to be safe in pieces
    - when: findLast(after, .name == '-vcodec' || .name in ['-c', '-codec'] && .suffix matches '^(:[vV])?(:\\d+)?$' && !(.suffix matches ':[1-9]'))?.value == 'copy'
      why: the video is copied, not encoded
    - {when: "muxer == '' && !(lower(target) matches '[.](mp4|m4v|mov|mkv|webm|avi|ts|mts|m2ts)$')", why: "only MP4, MOV, Matroska, WebM, AVI and MPEG-TS are written in pieces"}
    - {when: "passes in ['1', '3']", why: a first pass writes one log for the whole file}
    - {when: "env('FFREPORT') != ''", why: FFREPORT asks for a report on the whole run}
    - {when: "any(input, lower(#) matches '[.]svgz?$')", why: a drawing may use this machine's fonts and files}
    - {when: "any(parsed, .key == 'filters' && .value matches 'print_format|showinfo|plot=')", why: a filter reports on the whole input}

  split:
    - timeline:
        containers: [mp4, matroska, avi, mpegps, mpegts]

        trial:
          run: [ffmpeg, -nostdin, -nostats, -v, repeat+verbose, -debug_ts, "{map(before, .words)}",
            "{map(filter(after, .key != 'excerpt' && # != graph), .words)}",
            "{graph == nil ? [] : [graph.name + graph.suffix, join(steps, '')]}", "-frames:v:0", "2", "{output}"]
          lines:
            library: '^  libavformat +(?P<major>\d+)\. *(?P<minor>\d+)'
            inputs: '^Input #(?P<file>\d+), (?P<format>\S+), from'
            muxer: 'Output #0, (?P<name>\w+), to'
            streams: '^ {2,4}Stream #(?P<id>\d+:\d+)\S*: (?P<kind>[A-Z]\w+):(?:.*(?P<cover>\(attached pic\)))?'
            outputs: '^  (?:Stream #(?P<id>\d+:\d+) -> #0:\d+ \((?:copy|.* -> (?:(?P<encoder>\S+) \(native\)|\S+ \((?P<encoder>\S+)\)))\)|[^#]+ -> Stream #0:\d+ \((?P<encoder>\S+)\))$'
            filtered: '^  Stream #(?P<id>\d+:\d+) (?:\(\S+\) )?-> [^#]+$'
            shifts: 'demuxer\+ffmpeg -> ist_index:(?:0:)?(?P<stream>\d+) type:video .* off:(?P<micros>-?\d+)'
            decoded: '(?:\[vist#(?P<id>\d+:\d+)/.*)?decoder -> (?:ist_index:(?P<id>\d+) type:video frame_)?pts:(?P<at>-?\d+) .*keyframe.*time_base:(?P<tick>\S+)|No more output streams|vist#0.*received EOF'
            pictures: 'input from stream (?P<id>\d+:\d+) .* w:(?P<width>\d+) h:(?P<height>\d+) .* tb:(?P<tick>\S+) fr:(?P<rate>\S+)'
            jumps: &jump 'timestamp discontinuity.*: -?(?:[3-9]\d{4}|\d{6,}), new offset'
            levels: '^\[libx264 @ \w+\] profile .*, level (?P<name>[\d.b]+)'
            encoded: 'encoder <- type:video .*time_base:(?P<tick>\d+/\d+)'

        values:
          # 59027 is ffmpeg 5.1, 60003 is 6.0, 60016 is 6.1 and 61001 is 7.0.
          release: int(trial.library[0].major) * 1000 + int(trial.library[0].minor)
          format: trial.muxer[0].name
          kinds: "fromPairs(map(reverse(trial.streams), [.id, .cover == '' ? .kind : 'Cover']))"
          videos: filter(0..len(trial.outputs) - 1, (kinds[trial.outputs[#].id] ?? 'Video') in ['Video', 'Cover'])
          place: videos[0]
          id: "complex ? trial.filtered[0].id : trial.outputs[place].id"
          stills: "complex ? uniq(map(filter(trial.filtered, .id != id), int(split(.id, ':')[0]))) : []"
          uses: "complex ? count(trial.filtered, .id == id) : 1"
          number: int(split(id, ':')[1])
          video: find(source.streams, .index == number)
          encoder: trial.outputs[place].encoder
          seen: find(trial.pictures, .id == id)
          broadcast: trial.inputs[0].format in ['mpegts', 'mpeg']
          tick: (find(trial.encoded, .tick != '1/90000') ?? trial.encoded[0]).tick
          rate: split(tick, '/')[1] + '/' + split(tick, '/')[0]

          family: >-
            {libx264: 'x264', libx264rgb: 'x264', libx265: 'x265', libsvtav1: 'svtav1', 'libaom-av1': 'aom', 'libvpx-vp9': 'vp9',
              mpeg4: 'mpeg', h263p: 'mpeg', mpeg2video: 'mpeg', prores: 'intra', prores_aw: 'intra', prores_ks: 'intra', ffv1: 'intra', dnxhd: 'intra'}[encoder]
          lossless: any(ofVideo, .name in ['-qp', '-crf'] && .value == '0' && family == 'x264' || .name == '-lossless' && .value == '1' || .value contains 'lossless=1')

          # ffmpeg reads the input of whichever stream lags. To find the next subtitle it would run the audio far
          # ahead of the video, and store it there. So each stream with few packets opens its input anew.
          sparse: >-
            broadcast ? [] : filter(0..len(trial.outputs) - 1,
              # != place && trial.outputs[#].id startsWith '0:' && kinds[trial.outputs[#].id] in ['Subtitle', 'Data', 'Cover'])
          reopened: min(len(sparse), 8)

          # Where fontconfig looks for the user's own fonts and rules.
          home: env('HOME')
          fontRules: >-
            let config = (env('XDG_CONFIG_HOME') == '' ? home + '/.config' : env('XDG_CONFIG_HOME')) + '/fontconfig';
            let folders = concat([config, config + '/conf.d', home + '/.fonts.conf.d', '/etc/fonts', '/etc/fonts/conf.d'], split(env('FONTCONFIG_PATH'), ':'));
            filter(concat([home + '/.fonts.conf', env('FONTCONFIG_FILE')], flatten(map(filter(folders, # startsWith '/'), glob(#, '.*[.]conf')))), isFile(#))
          fontFolders: >-
            let data = concat([env('XDG_DATA_HOME') == '' ? home + '/.local/share' : env('XDG_DATA_HOME')], split(env('XDG_DATA_DIRS'), ':'));
            let named = flatten(map(fontRules, findAll(read(#), `<(?:dir|include)[^>]*>\s*([/~][^<]*[^<\s])`)));
            filter(concat([home + '/.fonts', home + '/.cache/fontconfig'], map(data, # + '/fonts'), map(named, # startsWith '~' ? home + #[1:] : #)), !(# matches '^/(usr/share|etc)/'))

          given: findLast(forVideo, .key == 'pacing')?.value ?? 'auto'
          constant: >-
            givenRate != nil && release >= 60000 || format == 'ipod' || format in ['mp4', 'mov'] && release < 61000

        whole:
          - {when: "count(forVideo, .key == 'filters') > 1", why: the video has more than one list of filters}
          - {when: "any(ofVideo, .name in ['-maxrate', '-minrate', '-bufsize'] && .value != '0')", why: a buffer's limit reaches across any cut}
          - {when: "passes != '' && !(namedEncoder matches '264$')", why: only a second pass of libx264 splits}
          - when: passes == '' && any(ofVideo, .key == 'bitrate' && .value != '0')
            why: one pass at a bitrate depends on all frames before; -crf splits, and so does the second of two passes of libx264
          - {when: len(trial.library) == 0 || release < 59027, why: ffmpeg splits from version 5.1 on}
          - {when: len(videos) == 0 || len(trial.encoded) == 0 || encoder == '', why: no video is encoded}
          - {when: "!(id startsWith '0:') || kinds[id] != 'Video'", why: the output's first video doesn't come from the first input}
          - {when: "any(videos[1:], trial.outputs[#].encoder != '' && kinds[trial.outputs[#].id] != 'Cover')", why: more than one video is encoded}
          - when: >-
              complex && (count(trial.outputs, .id == '') != 1 || trial.outputs[place].id != '' || any(stills,
                let n = #; !(trial.inputs[n].format matches '^image2$|_pipe$') || trial.inputs[n].format == 'svg_pipe'
                || any(before, .file == n && .key == 'excerpt')))
            why: only one video and still pictures may go into a graph of filters
          - {when: family == nil, why: "the encoder {encoder} is not known to be safe in pieces"}
          - {when: "passes != '' && (encoder != 'libx264' || place != 0 || none(ofVideo, .key == 'bitrate'))", why: only a second pass of libx264 at a bitrate splits}
          - {when: "family == 'mpeg' && none(ofVideo, .key == 'quality')", why: "without -q:v, {encoder} shares bits out over the whole file"}
          - {when: "format not in ['mp4', 'mov', 'ipod', 'matroska', 'webm', 'avi', 'mpegts']", why: "the output format {format} is not known to be safe in pieces"}
          - {when: "trial.inputs[0].format == 'avi' && any(before, .key == 'muxFlags')", why: genpts gives an AVI file other times than its index has}
          - when: "(uses > 1 || graph?.value matches '\\bsplit\\b') && graph.value matches '\\b(fps|yadif|bwdif)\\b'"
            why: the branches of the graph may have frames at different times
          - {when: len(trial.jumps) > 0, why: the input's timestamps jump}
          - {when: "any(trial.pictures, .id == id && # != seen)", why: the picture changes its size}

        source:
          stream: number
          tick: seen.tick
          rate: "seen.rate startsWith '0/' ? rate : seen.rate"
          # After a seek in a broadcast, the shift takes some packets to settle.
          shift: int(findLast(trial.shifts, .stream == string(number)).micros) / 1e6
          # What is decoded after the trial has stopped reading has gaps, as may what comes before -ss.
          # Before release 6, a still picture's one frame, at zero, can't be told from the video's.
          seen: >-
            let ours = filter(trial.decoded, .at == '' || .id in ['', id, string(number)] && .tick == seen.tick);
            let early = map(take(filter(ours, .at != ''), max(1, findIndex(ours, .at == '') ?? len(ours))), int(.at));
            let zeros = release < 60000 && seen.tick == '1/25' ? len(stills) : 0;
            let times = zeros == 0 ? early : sort(uniq(filter(early, # != 0 || count(early, # == 0) > zeros)));
            seeks ? filter(times, # >= min(0, last(times))) : times
          delay: video.has_b_frames
          stretch: release >= 61000
          # A longer gap in a broadcast is closed up.
          maxGap: "broadcast ? 9 : 0"
          start: "seeks ? 0 : nil"
          length: lengths[0]

        steps:
          list: >-
            graph == nil ? [] : map(findAll(graph.value, `\[[^\]]*\]|[,;]|[^\s,;\['\\](?:'[^']*'|\\.|[^,;\['\\])*`), trim(#))
          # A name is unquoted twice: as part of the graph, and as the value of an option.
          path: reduce(1..2, sub(#acc, `'([^']*)'|\\(.)`, '$1$2'), text)
          rules:
            - match: '\[[\w:]+\]|[,;]'
            - match: '(?:avgblur|boxblur|cas|chromakey|colorbalance|colorchannelmixer|colorkey|colorlevels|colormatrix|colorspace|colortemperature|copy|crop|curves|deband|deblock|delogo|drawbox|drawgrid|edgedetect|eq|exposure|format|gblur|gradfun|hflip|hue|lenscorrection|lut|lutrgb|lutyuv|monochrome|negate|nlmeans|null|overlay|pad|rotate|scale|setdar|setfield|setparams|setrange|setsar|smartblur|split|tonemap|transpose|unsharp|vflip|vibrance|zscale)(?:=.*)?'
              # Frame numbers, stored values and files.
              unless: &numbered '\b(?:n|pos|random\w*|st|ld) *(?:[^\w= ]|$)|psfile|shortest|eof_action|repeatlast'
            - match: 'fade=(?:(?:in|out):)?(?:(?:t|type|st|start_time|c|color|alpha)=[\w.#@]+:)*(?:d|duration)=[\d.]*[1-9][\d.]*(?::(?:t|type|st|start_time|c|color|alpha)=[\w.#@]+)*'
            - match: '(?P<filter>yadif|bwdif)(?:=(?:(?:mode=)?(?P<mode>[0-3]|send_\w+)(?::|$))?(?:(?:parity=)?(?:-1|0|1|tff|bff|auto)(?::|$))?(?:(?:deint=)?(?:0|all))?)?'
              before: "1"
              after: "1"
              subdivide: 2
              fields: step.mode in ['1', '3', 'send_field', 'send_field_nospatial'] || step.mode == '' && step.filter == 'bwdif'
            - match: '(?:yadif|bwdif)=(?:mode=)?(?:0|send_frame)(?::(?:parity=)?(?:-1|0|1|tff|bff|auto))?:(?:deint=(?:1|interlaced)|1)|yadif=deint=(?:1|interlaced)'
              before: "1"
              after: "1"
              subdivide: 2
            - match: 'fps=(?:fps=)?(?P<rate>\d+(?:\.\d{1,3}|/\d+)?|ntsc|pal|film)(?::round=near)?'
              rate: "{ntsc: '30000/1001', pal: '25', film: '24'}[step.rate] ?? step.rate"
            # Where a line is put depends on the lines that were showing when it began.
            - match: '(?:subtitles|ass)=(?:f=|filename=)?(?P<file>''[^'':]*''|(?:\\+.|[^:=''\\])+)(?::(?:fontsdir=(?P<folder>''[^'':]*''|[^:=''\\]+)|force_style=''[^'']*''|(?:force_style|charenc|si|stream_index|original_size|alpha)=[^:'']*))*'
              before: ceil(10 * rate)
            - match: >-
                drawtext=(?:(?:fontfile=(?P<file>'[^':]*'|[^:='\\]+)|(?:text|font|font(?:size|color)|[xy]|alpha|enable|box\w*|border\w+|shadow\w+|line_spacing|text_align|fix_bounds)=(?:'[^']*'|\\+.|[^:'\\])*)(?::|$))+
              # Of the text's expansions, only the frame's own time is safe. A place may not follow from the last.
              unless: '\b(?:n|rand\w*|st|ld|pkt_\w+|pict_type|duration) *(?:[^\w= ]|$)|%\\*\{(?:[^p]|p[^t])|localtime|[=:][xy]=[^:]*\b[xy]\b'
            - match: 'lut[13]d=(?:file=)?(?P<file>''[^'':]*''|[^:=''\\]+)(?::interp=\w+)?'

        # All text is drawn once here, on tiny blank frames, to see which fonts the plain command would use.
        survey:
          when: "any(steps, # matches '^(subtitles|ass|drawtext)=')"
          run: [ffmpeg, -nostdin, -nostats, -v, repeat+verbose, -f, lavfi, -i,
            "color=s=32x32:r={rate}:d={any(steps, # matches '^(subtitles|ass)=') ? clip.end - clip.start : 0.1}", -vf,
            "settb=AVTB,setpts=PTS+({clip.start})/TB,{join(filter(steps, # matches '^(subtitles|ass|drawtext)='), ',')},select=not(n)", -f, "null", "-"]
          env: [HOME, XDG_CONFIG_HOME, XDG_DATA_HOME, XDG_DATA_DIRS, FONTCONFIG_FILE, FONTCONFIG_PATH, FC_LANG, LANG, LC_ALL, LC_CTYPE]
          read: concat(fontRules, fontFolders)
          lines:
            fonts: 'fontselect: \((?P<request>(?P<family>.*), \d+, \d+)\) -> (?:(?P<file>/.*\.(?i:[ot]t[fc]|pf[ab]|t1|woff2?))|(?P<name>[^/]*)), (?P<index>\d+), '
            drawn: '^\[Parsed_drawtext.*\] Using "(?P<file>/.*\.(?i:[ot]t[fc]|pf[ab]|t1|woff2?))"$'
            others: '(?:fontselect: .* -> |Using ")/|Using font provider (?:core|direct)'
          whole:
            - {when: len(survey.others) > 0, why: a font of this machine can't be sent to others}
            # Which of several stand-ins draws a character depends on the lines before it.
            - {when: "any(values(groupBy(survey.fonts, .request)), len(#) > 2)", why: the subtitles need more than one stand-in for characters that a font lacks}
            - when: len(survey.drawn) > 0 && (len(survey.drawn) + len(survey.fonts) > 1 || lower(survey.drawn[0].file) endsWith 'c')
              why: text in several fonts splits only if each is given by fontfile
            - {when: "any(videos[1:], trial.outputs[#].encoder != '')", why: text is drawn on the cover too}
          # Each font answers to the name for which it was chosen. A stand-in comes second.
          files:
            zing-fonts.conf: >-
              <fontconfig><dir prefix="cwd">found</dir><cachedir prefix="xdg">fontconfig</cachedir>
              {join(map(filter(survey.fonts, .file != ''), let font = #;
                let name = replace(replace(replace(font.family, '&', '&amp;'), '<', '&lt;'), '>', '&gt;');
                let answer = find(survey.fonts, .request == font.request) == font ? name : name + ' stand-in';
                sprintf('<match target="scan"><test name="file" compare="contains"><string>%s</string></test><test name="index"><int>%s</int></test>', font.file, font.index)
                  + sprintf('<edit name="family" mode="append"><string>%s</string></edit></match>', answer)
                  + sprintf('<alias><family>%s</family><accept><family>%s stand-in</family></accept></alias>', name, name)), '')}
              </fontconfig>
          hold:
            - '(fontselect: \(.*\)) -> (?:.*\bfound/)?(.*, \d+), '
            - '(failed to find any fallback with glyph \w+ for font: .*, \d+, \d+)(\))'
            - '(libass API version): (0x[0-9A-F]{7})'

        pace:
          mode: >-
            given in ['passthrough', '0'] ? 'nearest' : given in ['cfr', '1'] ? 'constant' : given in ['vfr', '2'] || !constant ? 'variable'
              : !complex && source.format.nb_streams == 1 ? 'constant-from-first' : 'constant'
          tick: tick
          # A length that is missing from the index is known after a seek. Older releases round it, a half to the even side.
          frameLength: >-
            let length = own == 0 && seeks ? nominal : own;
            let rounded = abs(length - floor(length) - 0.5) < 1e-7 ? 2 * round(length / 2) : round(length);
            release >= 60016 ? (length > 0 ? length : nominal)
              : graph == nil && rounded > 0 ? rounded : complex ? nominal : min(nominal, 1)
          nudgeWhole: release < 60016
          start: outputStart
          length: lengths[lastFile]

        # With its macroblock tree, x264's second pass aims at one quantiser scale for all frames. That is the level.
        budget:
          when: passes == '2'
          log: {at: passLog + '-0.log', as: ffmpeg2pass-0.log}
          table: {at: passLog + '-0.log.mbtree', as: ffmpeg2pass-0.log.mbtree}
          header: '^#options: .* intra_refresh=0 .* mbtree=1 '
          line: '^in:(?P<number>\d+) out:(?P<number>\d+) type:(?P<kind>[IiPBb]) .* q:(?P<q>[\d.]+) .* tex:(?P<texture>\d+) mv:(?P<motion>\d+) misc:(?P<rest>\d+) '
          key: frame.kind == 'I'
          tabled: frame.kind != 'b'
          terms:
            - {weight: frame.texture * (0.85 * 2 ** (frame.q / 6 - 2)) ** 1.1, power: 1.1}
            - {weight: 'frame.motion * max(1, 0.85 * 2 ** (frame.q / 6 - 2)) ** 0.5', power: 0.5}
            - {weight: frame.rest}
          rate: >-
            let given = findLast(ofVideo, .name in ['-b', '-vb']).value;
            float(trim(given, 'kKMG')) * ({k: 1e3, K: 1e3, M: 1e6, G: 1e9}[given[-1:]] ?? 1)
          whole:
            - {when: level < 1 || level > 75, why: the bitrate is near the most or the least that this video can take}
          tolerance: 0.025

        piece:
          run:
            - ffmpeg
            - "{['-hide_banner', '-nostdin', '-nostats', '-progress', 'pipe:2', '-stats_period', 0.25, '-copyts']}"
            # An excerpt adds a filter, which moves the place where pixel formats are converted. So does one that never ends.
            - "{seeks || lengths[0] != nil ? ['-t', 9999999] : []}"
            - "{['-filter_threads', threads, '-filter_complex_threads', threads, '-threads', threads, broadcast ? ['-f', 'mpegts'] : [], '-i', piece.input]}"
            # Inputs keep their numbers. A still picture stands in for any that the filters don't read.
            - "{len(stills) == 0 ? [] : map(1..max(stills), ['-i', staged(input[# in stills ? # : stills[0]])])}"
            - "{complex ? '-filter_complex' : '-vf'}"
            # The source's own times come back, and the two seam frames are summed up. After the user's
            # filters, the piece's frames are kept, counted, and given the ticks that the table has for them.
            - >-
              {complex ? '[0:v:0]' : ''}settb={seen.tick},setpts=PTS+({piece.shift}),trim=start_pts={piece.start}:end_pts={piece.end},split={uses + 1}{repeat('[zing_main]', uses)}[zing_seam];
              [zing_seam]select='eq(pts,{piece.seams[0]})+eq(pts,{piece.seams[1]})',showinfo,nullsink;
              {let text = sub(sub(join(steps, ''), `\[(0(:[vV])?(:\d+)?|in)\]`, '[zing_main]'), `\[\w+\]$`, '');
              text contains '[zing_main]' ? text : '[zing_main]' + (len(stills) > 0 && text startsWith 'overlay' ? '[' + trial.filtered[1].id + ']' : '') + (text == '' ? 'null' : text)},
              trim=start={piece.keepFrom}:end={piece.keepUntil},settb={tick},setpts=N,fps={rate},setpts='{piece.table}',select='gte(pts,0)'{fills ? ',fps=' + rate : ''}
            - "{['-an', '-sn', '-dn', '-map_metadata', -1, '-map_chapters', -1, '-fps_mode', 'passthrough', '-c:v', encoder]}"
            - "{map(filter(ofVideo, .key not in ['filters', 'frameRate', 'pacing', 'threading', passes == '' ? '' : 'bitrate'] && .name != '-' + family + '-params'), .words)}"
            # The level would otherwise follow each piece's own bitrate.
            - "{passes == '' ? [] : ['-b:v', string(max(1, int(round(piece.bitrate / 1000)))) + 'k', '-level:v', trial.levels[0].name]}"
            # Every piece must get the same codec headers, on any number of threads.
            - >-
              {let own = {x264: 'stitchable=1', x265: 'info=0:pools=' + string(threads), svtav1: 'lp=' + string(threads)}[family];
                let name = '-' + family + '-params';
                own == nil ? map(filter(ofVideo, .name == name), .words) : [name, trimPrefix(trimSuffix(findLast(ofVideo, .name == name)?.value ?? '', ':') + ':' + own, ':')]}
            # Unless the user set the interval, a piece that runs a little past it doesn't pay for another keyframe.
            - >-
              {let usual = any(ofVideo, .name in ['-g', '-pass'] || .value contains 'keyint') ? nil : {x264: 250, x265: 250, vp9: 128}[family];
                usual == nil ? [] : ['-g', max(usual, ceil(piece.frames / max(1, round(piece.frames / usual))))]}
            - "{['-threads', family == 'mpeg' ? 1 : threads]}"
            - -disposition:v
            - "{let on = complex ? [] : sort(filter(keys(video.disposition), video.disposition[#] == 1)); len(on) == 0 ? '0' : join(on, '+')}"
            - "{['-default_mode', 'passthrough', '-fflags', '+bitexact', '-f', 'matroska', piece.output]}"
          shared: stills
          line: "{base}+({step})*N"
          choice: "if(lt(N,{at}),{below},{above})"
          seam: ' checksum:([0-9A-F]{8})'
          agree:
            - '(264) - core (\d+ \S+)'
            - '(HEVC encoder|SVT-AV1 Encoder Lib) (?:version )?(\S+)'
            - '^\[(libvpx-vp9|libaom-av1) @ \w+\] (v?\d\S*)$'
          # Other processors and thread counts give other bytes, so --verify goes by the least alike frame.
          likeness:
            run: [ffmpeg, -nostdin, -nostats, -i, "{a}", -i, "{b}", -lavfi, ssim=stats_file=-, -f, "null", "-"]
            figure: 'All:([\d.]+)'
            least: 0.85
          cost: int(seen.width) * int(seen.height) * pixelCosts[family]
          # Before release 6, a frame is counted as it goes into the encoder's look-ahead.
          lead: >-
            release >= 60000 ? 0 : family == 'x264' ? {ultrafast: 0, superfast: 4, veryfast: 14, faster: 24, fast: 34, slow: 54, slower: 64, veryslow: 68, placebo: 76}[preset] ?? 44
              : {x265: 25, svtav1: 60, aom: 35, vp9: 25}[family] ?? 0
          decode: int(seen.width) * int(seen.height) * 3e-9
          # A cut costs up to a keyframe in size, and some quality while the encoder finds its level again.
          most: "family == 'intra' ? 0 : passes != '' ? max(1, div(frames, 750)) : max(2, min(div(frames, lossless ? 30 : 160), 1 + int(0.03 * frames / keyWeight)))"
          least: "family == 'intra' ? 4 : passes != '' ? 250 : 24"
          # Keyframes at fixed intervals, as streaming wants them, stay where they are.
          group: >-
            let said = ' ' + join(flatten(map(ofVideo, .words)), ' ') + ' ';
            let interval = capture(said, `.*(?: -g\S* |[ :]keyint=)(\d+)[ :]`);
            interval != '' && said matches ` -sc_threshold\S* 0 |[ :](scenecut=0|no-scenecut(=1)?)[ :]` ? int(interval) : 1

        join:
          run:
            - ffmpeg
            - "{['-nostdin', '-nostats', '-v', broadcast && release < 61000 ? 'debug' : 'warning', map(before, .words)]}"
            # A copied stream loses the packets that are decoded before -ss, so they are handed over later.
            - -itsoffset
            - "{sprintf('%.6f', slots[0] * step + (outputStart == nil ? 0 : outputStart + made.has_b_frames * step + 3e-6))}"
            # Older releases sleep for 10 ms whenever this queue runs dry, which its usual 8 packets do at once.
            - "{release < 61000 ? ['-thread_queue_size', family == 'intra' ? 32 : 512] : []}"
            - "{['-f', 'matroska', '-i', 'pipe:0']}"
            - "{map(sparse[:reopened], let n = int(split(trial.outputs[#].id, ':')[0]); map(filter(before, .file == n), .words))}"
            - >-
              {map(0..len(trial.outputs) - 1, let at = #; let from = trial.outputs[at].id; let nth = findIndex(sparse, # == at);
                ['-map', at == place ? string(lastFile) + ':0' : nth == nil ? from : string(lastFile + 1 + min(nth, reopened - 1)) + ':' + split(from, ':')[1]])}
            # The video gets the trial's tags. A title can't be read back from MP4, so that comes from the source.
            - >-
              {let tags = made.tags ?? {};
                let dropped = complex || any(after, .name == '-map_metadata' && (.suffix startsWith ':s' || .suffix == '' && .value == '-1'));
                let title = dropped || video.tags?.title == nil ? [] : ['title=' + video.tags.title];
                map(concat(title, map(filter(sort(keys(tags)), # not in ['DURATION', 'name']), # + '=' + tags[#])), ['-metadata:s:v:0', #])}
            # Cover art that the plain command would encode gets the options that were meant for all video.
            - >-
              {map(filter(videos[1:], trial.outputs[#].encoder != ''), let n = string(#);
                map(filter(forVideo, .suffix in ['', ':v'] && # != (complex ? graph : nil)), [(.name == '-vf' ? '-filter' : .name) + (.name == '-vsync' ? '' : ':' + n), .value]))}
            - "{map(filter(after, .key != 'mapping' && # not in forVideo), .words)}"
            # Older releases tell setts the wrong time base unless it is the one that the muxer will choose.
            - "{['-c:v:0', 'copy', '-r:v:0', rate, '-time_base:v:0', release < 61000 ? made.time_base : tick, '-bsf:v:0']}"
            # Times go back on the grid, and the first packets get the times of decoding that an encoder gives them.
            # Half a tick rounds away from zero, also in the negative times of those packets.
            - >-
              {let delay = min(int(made.has_b_frames), len(slots) - 1);
                let slot = 'round((%s-STARTPTS)*TB*%s)+%d';
                let decoded = reduce(0..delay - 1, sprintf('if(eq(N\\,%d)\\,%d\\,%s)', #, slots[#] - slots[delay] + slots[0], #acc), sprintf(slot, 'DTS', rate, slots[0]));
                let times = map([sprintf(slot, 'PTS', rate, slots[0]), decoded], sprintf('round(st(0\\,(%s)*%s/TB)+1e-6*sgn(ld(0)))', #, tick));
                join(concat(['setts=pts=' + times[0] + ':dts=' + times[1]], joining), ',')}
            - "{output}"
            # The source's video stays in use where the audio depends on that: a broadcast's clock starts
            # with the earliest stream in use, and after a seek packets are skipped up to a keyframe.
            - "{broadcast || seeks ? ['-map', id, '-c', 'copy', '-frames:v', 1, '-f', 'null', '-'] : []}"
          # Where a broadcast's audio jumps, the plain command moves the video too.
          reject: *jump
          made: result.streams[0]
          stream: made.index
          tick: made.time_base
          same: >-
            {codec: made.codec_name, size: [made.width, made.height], 'pixel format': made.pix_fmt, 'pixel shape': made.sample_aspect_ratio,
              colour: [made.color_range, made.color_space, made.color_transfer, made.color_primaries], disposition: made.disposition,
              'side data': sortBy(filter(made.side_data_list ?? [], .side_data_type != 'CPB properties'), .side_data_type)}

  unsplit:
    when: passes == '' && none(parsed, .key == 'passLog' || .key == 'filters' && .value matches '\\b(subtitles|ass|drawtext|lut[13]d|psfile)\\b')
    run: [ffmpeg, -nostdin, "{map(filter(parsed, .key != 'target'), .words)}", -threads, "{threads}", "{staged(target)}"]
    outputs: [{from: "{staged(target)}", to: "{target}"}]
    # With no trial to go by, the encoder is guessed from the command. What isn't known counts as quick, and so stays here.
    cost:
      bytes: size(input[0])
      seconds: >-
        let video = first(probed.streams) ?? {};
        let rate = map(split(video.avg_frame_rate ?? '0/0', '/'), float(#));
        let length = min(lengths[0] ?? 1e9, lengths[lastFile] ?? 1e9, float(probed.format.duration ?? 0) - (seconds['0-ss'] ?? 0));
        let frames = min(length * rate[0] / max(rate[1], 1), float(findLast(after, .name in ['-frames', '-vframes'] && .value matches '^\\d+$')?.value ?? 1e9));
        noVideo ? 0 : max(frames, 0) * (video.width ?? 0) * (video.height ?? 0) * (pixelCosts[capture(replace(replace(namedEncoder, 'h264', 'x264'), 'hevc', 'x265'), 'x264|x265|svtav1|aom|vp9')] ?? 5e-9)

  compare:
    - files: '(?i)\.(mp4|m4v|mov|mkv|webm|avi|ts|mts|m2ts)$'
      run: [ffmpeg, -nostdin, -v, error, -copyts, -i, "{file}", -map, "0:v", -map, "0:a?", -fps_mode, passthrough, -f, framecrc, "-"]

  probe:
    early: true
    steps:
      - run: [ffmpeg, -f, lavfi, -i, "color=gray:s=32x32:d=0.08", -c:v, ffv1, -f, framecrc, "-"]
        expect:
          - 'libavcodec +\d+\. *\d+|--enable-lib(x264|x265|vpx|aom|svtav1|ass|zimg|dav1d)\b'
          - '(?m)^0, +1,.*$'

  examples:
    - name: a transcode with sound
      prepare: &clip [[ffmpeg, -f, lavfi, -i, "testsrc2=s=96x64:d=2", -f, lavfi, -i, "sine=d=2", -g, "20", in.mp4]]
      run: [ffmpeg, -i, in.mp4, -vf, "yadif,scale=48:-2", -c:v, ffv1, -c:a, flac, out.mkv]
    - name: a filter that needs the whole video
      prepare: *clip
      run: [ffmpeg, -i, in.mp4, -vf, reverse, -c:v, ffv1, -an, out.mkv]
      whole: true
