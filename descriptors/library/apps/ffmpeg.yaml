version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '2.1', covers: ffmpeg 5.1 to 9}
app:
  name: ffmpeg
  summary: Transcodes video by ranges of frames. Audio and all else go through the plain command once.
  form:
    title: FFmpeg
    about: Shrink and convert videos
    icon: video
    install: Install the ffmpeg package, or see ffmpeg.org.
    accepts: [mp4, mkv, mov, avi, webm, m4v, mpg, mpeg, ts, mts, m2ts, flv, wmv, 3gp, ogv, y4m]
    damaged: 'Invalid data found when processing input|moov atom not found|EBML header parsing failed'
    presets:
      - name: Smaller for sharing
        task: Shrink videos
        about: An MP4 that plays everywhere.
        parameters:
          height: {label: Size, choices: {Up to 720p: '720', Up to 1080p: '1080', Up to 480p: '480', As it is: '16384'}}
          crf: {label: Quality, choices: {Good: '26', High: '21', Smallest file: '31'}}
        output: '{stem(file)}-small.mp4'
        run: [ffmpeg, -n, -i, '{file}', -vf, 'scale=-2:min({height}\, trunc(ih/2)*2)', -c:v, libx264, -crf, '{crf}', -pix_fmt, yuv420p,
          -c:a, aac, -movflags, +faststart, '{output}']
      - name: HEVC archive
        task: Shrink videos
        about: High quality in less space, with the sound untouched.
        parameters:
          crf: {label: Quality, choices: {High: '22', Highest: '18', Good: '26'}}
        output: '{stem(file)}-hevc.mkv'
        run: [ffmpeg, -n, -i, '{file}', -map, '0:V:0', -map, '0:a?', -c:v, libx265, -crf, '{crf}', -c:a, copy, '{output}']
      - name: AV1
        task: Shrink videos
        about: The smallest files, for recent players.
        parameters:
          crf: {label: Quality, choices: {Good: '35', High: '27', Smallest file: '45'}}
        output: '{stem(file)}-av1.mp4'
        run: [ffmpeg, -n, -i, '{file}', -c:v, libsvtav1, -crf, '{crf}', -preset, '7', -c:a, aac, '{output}']
      - name: WebM for the web
        task: Convert videos
        about: VP9 and Opus, which every browser plays.
        output: '{stem(file)}-web.webm'
        run: [ffmpeg, -n, -i, '{file}', -c:v, libvpx-vp9, -crf, '33', -b:v, '0', -cpu-used, '2', -c:a, libopus, -ac, '2', '{output}']
      - name: ProRes for editing
        task: Convert videos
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
    progressTo: {names: -progress, value: 'pipe:[12]?|-|/dev/std(out|err)', only: user}
    # Pieces decode in software, which gives the same pictures.
    hardware: {names: -hwaccel, value: 'auto|none', only: user}
    excerpt: {names: [-ss, -t, -to], value: '(\d+:){0,2}\d+(\.\d*)?s?|\d+(\.\d{0,3})?ms'}
    probing: {names: [-analyzeduration, -probesize, -fpsprobesize, -thread_queue_size], value: '\d+[kKMG]?'}
    sequence: {names: [-framerate, -start_number, -pattern_type], value: '\d+([./]\d+)?|glob|sequence'}
    mapping: {names: -map, value: '.*'}
    codec: {names: [-c, -codec, -vcodec, -acodec, -scodec], suffix: '(:[vVasdt])?(:\d+)?', value: '[\w-]+'}
    muxer: {names: -f, value: 'mp4|mov|ipod|matroska|webm|avi|mpegts|flv|hls|image2|3gp|3g2|f4v|asf'}
    otherContainer: {names: -f, value: 'mxf|mpeg|gif|ogg|ogv|nut|ivf|matroska,webm|mov,[\w,]+', only: user}
    segmentedFormat: {names: -f, value: 'dash|s?segment|stream_segment', only: user}
    bareVideoFormat: {names: -f, value: 'h264|hevc|mjpeg|rawvideo|yuv4mpegpipe|image2pipe|\w+_pipe', only: user}
    soundOrTextFormat: {names: -f, value: 'aac|flac|wav|mp3|f32le|s16le|srt|ass', only: user}
    virtualFormat: {names: -f, value: 'null|lavfi|concat', only: user}
    # With any of these, the frames are made on the submitter.
    unmodelled:
      names: [-sseof, -itsoffset, -itsscale, -stream_loop, -loop, -safe, -err_detect, -ignore_loop, -ignore_editlist, -video_size, -pixel_format,
        -seek_timestamp, -protocol_whitelist, -allowed_extensions, -sub_charenc, -canvas_size, -dts_delta_threshold, -fpsmax, -display_rotation,
        -avioflags, -skip_frame, -skip_loop_filter, -enc_time_base, -frame_drop_threshold, -reinit_filter, -max_error_rate, -start_number_range]
      suffix: &stream '(:[vVas])?(:\d+)?:?'
      value: '[\w.:/+,-]+'
      only: user
    # Before release 6.1, these took a value.
    unmodelledFlag: {names: [-autorotate, -autoscale], value: '[01]', only: user}
    unmodelledSwitch: {names: [-copyts, -start_at_zero, -noaccurate_seek, -autorotate, -noautorotate, -noautoscale, -fix_sub_duration, -xerror], only: user}

    # The driver holds each filter to the tables below.
    filters:
      names: [-vf, -af, -filter, -filter_complex, -lavfi]
      suffix: *stream
      value: '.*'
    frameRate: {names: -r, suffix: *stream, value: '\d+(\.\d{1,3}|/\d+)?|ntsc|pal|film|ntsc-film'}
    pacing: {names: [-fps_mode, -vsync], suffix: *stream, value: 'auto|-1|passthrough|0|cfr|1|vfr|2'}
    frameCount: {names: [-frames, -vframes], suffix: ':[vV](:0)?', value: '[1-9]\d*'}
    keyframes: {names: -force_key_frames, suffix: *stream, value: '[^/]*'}

    # Options of a video encoder or of the picture.
    picture:
      names: [-pix_fmt, -s, -aspect, -sws_flags, -color_range, -colorspace, -color_primaries, -color_trc,
        -chroma_sample_location, -field_order, -top, -crf, -qp, -preset, -tune, -level, -g, -keyint_min,
        -sc_threshold, -bf, -refs, -b_strategy, -coder, -context, -slices, -slicecrc, -qmin, -qmax, -qcomp,
        -aq-mode, -aq-strength, -psy-rd, -rc-lookahead, -mbd, -trellis, -cmp, -subcmp, -me_range, -subq,
        -cpu-used, -speed, -deadline, -quality, -usage, -row-mt, -tile-columns, -tile-rows, -tiles, -lossless,
        -lag-in-frames, -auto-alt-ref, -arnr-maxframes, -arnr-strength, -frame-parallel, -tune-content,
        -vendor, -bits_per_mb, -quant_mat, -alpha_bits, -mbs_per_slice, -vprofile, -umv, -aiv, -obmc,
        -forced-idr, -weightb, -weightp, -b-pyramid, -mixed-refs, -8x8dct, -fast-pskip, -direct-pred, -partitions, -mbtree, -psy, -aud, -a53cc,
        -motion-est, -me_method, -chromaoffset, -noise_reduction, -i_qfactor, -b_qfactor, -qdiff, -deblock, -static-thresh, -sharpness,
        -noise-sensitivity, -enable-tpl, -denoise-noise-level, -pred, -huffman, -dpi, -dpm, -intra_vlc, -non_linear_quant, -dc,
        -me, -mpv_flags, -precmp, -mbcmp, -last_pred, -dia_size, -b-bias, -qblur, -cplxblur, -crf_max, -bluray-compat, -alternate_scan,
        -arnr-type, -arnr_max_frames, -arnr_strength, -error-resilient, -max-intra-rate, -enable-cdef, -enable-restoration, -aq_mode, -tile_columns, -tile_rows,
        -fastfirstpass, -wpredp, -slice-max-size, -undershoot-pct, -overshoot-pct, -rc_lookahead, -arnr-max-frames, -error-resilience, -denoise-block-size,
        -enable-global-motion, -enable-intrabc, -enable-palette, -hielevel, -la_depth, -tier, -sc_detection, -b_qoffset, -i_qoffset, -dct, -idct,
        -lumi_mask, -tcplx_mask, -scplx_mask, -p_mask, -dark_mask, -pre_dia_size, -nssew, -ildctcmp, -mblmin, -mblmax, -bidir_refine, -mv0_threshold,
        -motion_est, -mpeg_quant, -data_partitioning, -b_sensitivity, -brd_scale, -quantizer_noise_shaping, -border_mask, -ps, -seq_disp_ext, -video_format,
        -lumi_aq, -variance_aq, -gmc, -me_quality, -force_duplicated_matrix, -nitris_compat, -ibias, -format, -chunks, -compressor, -compression_algo]
      suffix: *stream
      value: '[\w.:/+,-]+'
    tuning:
      names: [-x264-params, -x264opts, -x265-params, -svtav1-params, -aom-params, -rav1e-params]
      suffix: *stream
      list:
        separator: ':'
        items:
          parameter:
            names: [crf, qp, lossless, keyint, min-keyint, scenecut, scd, open-gop, open_gop, bframes, b-adapt, b_adapt, b-pyramid, b_pyramid, ref, weightb,
              weightp, rc-lookahead, rc_lookahead, lookahead, mbtree, cutree, qcomp, qpmin, qpmax, ipratio, pbratio, aq-mode, aq_mode, aq-strength,
              aq_strength, psy, psy-rd, psy_rd, psy-rdoq, rd, rdoq-level, deblock, sao, limit-sao, strong-intra-smoothing, rect, amp, ctu, me,
              merange, subme, trellis, partitions, direct, 8x8dct, cabac, fast-pskip, fast_pskip, dct-decimate, dct_decimate, chroma-qp-offset,
              chroma_qp_offset, level, level-idc, high-tier, profile, tff, bff, interlaced, colorprim, transfer, colormatrix, range, chromaloc, hdr,
              hdr-opt, hdr10, hdr10-opt, master-display, max-cll, repeat-headers, aud, info, log-level, pools, frame-threads, stitchable,
              cpu-independent, tune, preset, film-grain, film-grain-denoise, fast-decode, qm-min, qm-max, sharpness, tile-rows, tile-columns,
              color-primaries, transfer-characteristics, matrix-coefficients, color-range, mastering-display, content-light, lp,
              me_range, me_method, analyse, chroma_me, mixed_ref, mixed-refs, b_bias, b-bias, bframe-bias, keyint_min, nr, nr-intra, nr-inter, qpstep,
              qg-size, cbqpoffs, crqpoffs, rskip, max-merge, tu-intra-depth, tu-inter-depth, limit-refs, limit-modes, limit-tu, early-skip, b-intra,
              selective-sao, min-cu-size, lookahead-slices, fullrange, videoformat, variance-boost-strength, variance-octile, scm, irefresh-type,
              hierarchical-levels, tskip, tskip-fast, weightb, wpp, pmode, pme, hme, hme-search, hevc-aq, aq-motion, psy-trellis, deadzone-inter,
              deadzone-intra, sync-lookahead, lookahead-threads, sliced-threads, threads, slices, mvrange, cplxblur, qblur, rdpenalty, rd-refine,
              dynamic-rd, ssim-rd, fast-intra, temporal-mvp, signhide, tf-strength, ac-bias, luminance-qp-bias, qp-scale-compress-strength,
              vbv-maxrate, vbv-bufsize, vbv_maxrate, vbv_bufsize, crf-max, crf_max, bluray-compat, bluray_compat, force-cfr, fake-interlaced, sar, overscan,
              allow-non-conformance, constrained-intra, cu-lossless, max-tu-size, rskip-edge-threshold, scenecut-bias, gop-lookahead, radl, bframe_bias,
              min-luma, max-luma, uhd-bd, ip_ratio, pb_ratio, ip-factor, pb-factor, direct-pred, slice-max-size, slice-max-mbs, lookahead_threads,
              sliced_threads, deterministic, chroma-me, asm, numa-pools, speed, low_latency, quantizer, tiles, input-depth, pin, chroma-sample-position,
              chroma-qm-min, chroma-qm-max, noise-norm-strength, kf-tf-strength, spy-rd, complex-hvs, hbd-mds, max-32-tx-size, sharp-tx, cq-level,
              arnr-strength, arnr-maxframes, deltaq-mode, tune-content, sb-size, quant-b-adapt, lag-in-frames, denoise-noise-level, row-mt]
            value: '[^:\\'']*'
          ownPasses: {names: [pass, slow-firstpass], value: '[0-3]'}
          ownLog: {names: stats, value: '[^:\\'']*', only: user}
          toolOff:
            names: [no-scenecut, no-open-gop, no-b-adapt, no-b-pyramid, no-weightb, no-weightp, no-mbtree, no-cutree, no-psy, no-psy-rd, no-psy-rdoq,
              no-deblock, no-sao, no-limit-sao, no-strong-intra-smoothing, no-rect, no-amp, no-8x8dct, no-cabac, no-fast-pskip, no-dct-decimate,
              no-high-tier, no-interlaced, no-hdr, no-hdr-opt, no-hdr10, no-hdr10-opt, no-repeat-headers, no-aud, no-info, no-lossless, no-open_gop,
              no-fast_pskip, no-dct_decimate, no-chroma-me, no_chroma_me, no-mixed-refs, no-early-skip, no-tskip, no-fast-intra, no-b-intra]
            value: '\w*'
          tool: {pattern: 'enable-[a-z-]+(?:=\w*)?|'}

    # Options of any encoder.
    quality: {names: [-q, -qscale, -global_quality], suffix: *stream, value: '[\d.]+'}
    bitrate: {names: [-b, -vb, -maxrate, -minrate, -bufsize], suffix: *stream, value: '[\d.]+[kKMG]?'}
    coding: {names: [-profile, -strict, -compression_level], suffix: *stream, value: '[\w.-]+'}
    flags: {names: -flags, suffix: *stream, value: '([+-]?(ildct|ilme|cgop|mv4|aic|loop|qpel|bitexact|global_header))+'}
    threading: {names: [-thread_type, -threads, -filter_threads, -filter_complex_threads], suffix: *stream, value: '\d+|auto|frame|slice'}

    # Options that only the join needs.
    without: [-an, -sn, -dn, -ignore_unknown, -copy_unknown, -accurate_seek]
    shortest: -shortest
    sound:
      names: [-ac, -ar, -ab, -aq, -sample_fmt, -channel_layout, -ch_layout, -vbr, -application, -cutoff, -frame_duration, -mapping_family, -aac_coder,
        -async, -abr, -joint_stereo, -dialnorm, -aac_pns, -aac_tns, -packet_loss, -apply_phase_inv, -lpc_type, -frame_size, -vol, -aac_is, -aac_ms,
        -reservoir, -fec, -prediction_order_method]
      suffix: *stream
      value: '[\w.()+-]+'
    labels: {names: [-metadata, -map_metadata, -map_chapters, -disposition, -tag, -vtag, -atag, -timecode], suffix: '(:\w+)*', value: '.*'}
    layout:
      names: [-brand, -write_tmcd, -video_track_timescale, -movie_timescale, -use_editlist, -frag_duration, -min_frag_duration, -frag_size, -write_btrt,
        -max_muxing_queue_size, -muxing_queue_data_threshold, -max_interleave_delta, -max_delay, -muxdelay, -muxpreload, -muxrate, -avoid_negative_ts,
        -output_ts_offset, -default_mode, -reserve_index_space, -cues_to_front, -cluster_size_limit, -cluster_time_limit, -write_crc32, -flvflags,
        -pcr_period, -pat_period, -mpegts_flags, -mpegts_service_id, -mpegts_start_pid, -mpegts_pmt_start_pid, -mpegts_m2ts_mode,
        -mpegts_copyts, -pes_payload_size, -id3v2_version, -moov_size, -skip_iods, -frag_interleave, -fragment_index, -mov_gamma, -empty_hdlr_name,
        -use_stream_ids_as_track_ids, -dash, -dash_track_number, -write_channel_mask, -mpegts_transport_stream_id, -mpegts_original_network_id,
        -mpegts_service_type, -tables_version, -omit_video_pes_length, -sdt_period, -nit_period, -signal_standard, -store_user_comments,
        -page_duration, -packet_size]
      value: '[\w.+]+'
    movFlags:
      names: -movflags
      value: "([+-]?(faststart|use_metadata_tags|write_colr|disable_chpl|frag_keyframe|empty_moov|default_base_moof|separate_moof|\
        omit_tfhd_offset|negative_cts_offsets|delay_moov|frag_discont|dash|cmaf|global_sidx|skip_trailer|rtphint))+"
    playlist:
      names: [-hls_time, -hls_list_size, -hls_playlist_type, -hls_allow_cache, -hls_segment_type, -hls_flags, -seg_duration, -use_template, -use_timeline,
        -single_file, -dash_segment_type, -hls_playlist, -window_size, -segment_time, -segment_start_number, -segment_format, -reset_timestamps,
        -hls_init_time, -extra_window_size, -segment_times, -segment_frames, -segment_time_delta, -segment_list_type, -segment_list_size, -segment_list_flags,
        -individual_header_trailer, -write_header_trailer, -initial_offset, -streaming, -frag_type, -global_sidx]
      value: "[\\d.:,]+|vod|event|mpegts|fmp4|mp4|mov|webm|matroska|flv|flat|csv|m3u8|hls|ffconcat|none|duration|every_frame|\
        ([+-]?(live|cache))+|(\\+?(independent_segments|single_file|temp_file|round_durations|program_date_time|omit_endlist|discont_start))+"
    segmentOptions: {names: [-segment_format_options, -hls_segment_options, -format_options], value: 'movflags=[\w+]+', only: user}
    kept: {names: -remove_at_exit, value: '0', only: user}
    segmentNames: {names: [-hls_segment_filename, -segment_list, -segment_list_entry_prefix, -hls_base_url, -var_stream_map, -adaptation_sets],
      value: '.+', only: user}
    otherNames: {names: [-master_pl_name, -hls_fmp4_init_filename, -init_seg_name, -media_seg_name, -single_file_name, -hls_master_name],
      value: '[\w$%][\w$%.-]*', only: user}
    muxFlags: {names: -fflags, value: '(\+?(bitexact|genpts))+'}
    readingFlags: {names: -fflags, value: '([+-]?(bitexact|genpts|igndts|discardcorrupt|ignidx|fastseek))+', only: user}
    soundFilters: {names: -bsf, suffix: ':a(:\d+)?', value: aac_adtstoasc}

    passes: {names: -pass, suffix: '(:v(:0)?)?', value: '[123]'}
    passLog: {names: -passlogfile, suffix: '(:v(:0)?)?', value: '.+', default: ffmpeg2pass, only: user}
    noVideo: {names: -vn, whole: leaves no video to share out}
    about: {names: [-version, -buildconf, -formats, -codecs, -encoders, -decoders, -filters, -pix_fmts, -L], only: user}
    otherSwitch: {names: [-re, -bitexact, -benchmark], only: user, whole: is not known to be safe in pieces}
    # Whatever names an audio or a subtitle stream goes only to the join.
    forOthers: {pattern: '-\w[\w-]*:[as](?::\d+)?', value: '.*', only: user}
    other: {pattern: '-.+', value: '.*', only: user, whole: is not known to be safe in pieces}
  operands:
    earlierTargets: {role: output, repeat: true}
    target: {role: output}

  # ffmpeg replaces a playlist without asking.
  overwrite: >-
    replace && keep ? 'refuse' : replace || all(targets, lower(#) matches '[.](m3u8|mpd)$') ? 'replace'
    : keep || piped || any(parsed, .name == '-nostdin') ? 'refuse' : 'ask'
  threaded: "true"
  # Below this, the encoder is done before another machine could help.
  small: "all(input, isFile(#)) && sum(input, size(#)) < (any(args, # matches 'x265|av1|vp9|vpx|webm|slower|slow$|placebo') ? 80000 : 400000)"
  progress: '^frame=(\d+)$'
  # A piece sees the fonts that it is sent, and never a donor's own.
  env: {FONTCONFIG_PATH: ., FONTCONFIG_FILE: zing-fonts.conf}

  let:
    lastFile: len(input)
    piped: "any(input, # matches '^(-|pipe:0?|/dev/stdin)$')"
    targets: concat(earlierTargets, [target])
    videoEndings: >-
      ['mp4', 'm4v', 'mov', '3gp', '3g2', 'f4v', 'mkv', 'webm', 'avi', 'flv', 'ts', 'm2t', 'mts', 'm2ts', 'wmv', 'asf', 'mxf',
      'ogg', 'ogv', 'ivf', '264', '265', 'h264', 'h265', 'hevc', 'm3u8', 'mpd']
    before: filter(parsed, .file < lastFile && .key not in ['replace', 'keep', 'quiet', 'logLevel', 'progressTo', 'hardware', 'filters', 'threading'])
    videoCodec: findLast(parsed, .file == lastFile && (.name == '-vcodec' || .name in ['-c', '-codec'] && .suffix matches '^(:[vV])?(:0)?$'))?.value

  whole:
    - {when: about || len(input) == 0 || target == '', why: there is nothing to transcode, fails: true}
    - {when: replace && keep, why: -y and -n contradict each other, fails: true}
    - when: "any(targets, # matches '^[[:alnum:]+.-]+:') || any(input, # matches '^[[:alnum:]+.-]+:' && isFile(#))"
      why: a name is not that of a plain file
    - {when: "any(input, let name = #; name != '-' && any(targets, absolute(#) == absolute(name)))", why: the output is also an input, fails: true}
    - {when: "any(parsed, .file < lastFile && .name in ['-vf', '-af', '-filter'])", why: a filter comes before an input}
    - {when: videoCodec == 'copy' && len(targets) == 1, why: 'the video is copied, not encoded'}
    - {when: "all(targets, lower(#) matches '[.](mp3|wav|flac|m4a|aac|opus|oga|ac3|aiff?|wma|mka)$')",
        why: 'the output is a sound file, and only video is shared out'}
    - {when: "all(targets, lower(#) matches '^[^%]*[.](png|jpe?g|bmp|tiff?)$')", why: the output is one picture}
    - when: >-
        none(parsed, .name == '-f' && .file >= lastFile) &&
        none(targets, # contains '.' && last(split(lower(#), '.')) in videoEndings || lower(#) matches '%.*[.](png|jpe?g|tiff?|tga|dpx|exr|jp2)$')
      why: "{target} can't be written in pieces, as MP4, MOV, Matroska, WebM and most other video formats can"
    - {when: "string(videoCodec) matches '26[45]|hevc' && any(targets, lower(#) matches '[.](wmv|asf)$')",
        why: 'H.264 and HEVC split into MP4 or Matroska, but not into ASF'}
    - {when: "env('FFREPORT') != ''", why: FFREPORT asks for a report on the whole run}
    - {when: "any(input, lower(#) matches '[.]svgz?$')", why: a drawing may use this machine's fonts and files}
    - {when: "any(parsed, .key == 'filters' && .value matches 'print_format=[js]|showinfo|plot=')", why: a filter reports on the whole input}

  # The driver knows the groups of options above by their keys. A group with another key goes only to the join.
  split:
    driver: ffmpeg
    tables:
      # No filter here loads code, opens a socket or writes a file. The driver itself knows
      # ass, bwdif, drawtext, fade, fps, lut1d, lut3d, setpts, subtitles and yadif.
      filters:
        # Each frame's result depends only on that frame and its time.
        perFrame: [avgblur, boxblur, cas, chromakey, colorbalance, colorchannelmixer, colorkey, colorlevels, colormatrix, colorspace, colortemperature, copy,
          crop, curves, deband, deblock, delogo, drawbox, drawgrid, edgedetect, eq, exposure, format, gblur, gradfun, hflip, hue, lenscorrection, lut,
          lutrgb, lutyuv, monochrome, negate, nlmeans, null, overlay, pad, rotate, scale, setdar, setfield, setparams, setrange, setsar, smartblur,
          split, tonemap, transpose, unsharp, vflip, vibrance, zscale,
          bilateral, chromanr, chromashift, colorcontrast, colorcorrect, colorhold, colorize, convolution, dilation, erosion, fillborders, grayworld,
          huesaturation, lumakey, median, prewitt, removegrain, rgbashift, roberts, sab, selectivecolor, shuffleplanes, sobel, swapuv, vaguedenoiser,
          xbr]
        # These may run on another machine, and on the audio, but not on pieces of the video.
        unsplit: [atadenoise, decimate, deflicker, fieldmatch, framerate, framestep, hqdn3d, minterpolate, mpdecimate, noise, nullsink, reverse, select,
          settb, showinfo, tmix, trim, vignette,
          acompressor, adelay, afade, afftdn, aformat, alimiter, anull, aresample, bass, channelmap, compand, dynaudnorm, equalizer, highpass,
          loudnorm, lowpass, pan, treble, volume,
          adeclick, adeclip, aecho, agate, anequalizer, anlmdn, apad, asetpts, asetrate, atempo, atrim, bandpass, bandreject, chorus, crossfeed,
          crystalizer, dcshift, deesser, earwax, extrastereo, highshelf, lowshelf, mcompand, rubberband, silenceremove, speechnorm, stereotools,
          stereowiden]
        # These run only on the submitter. So do those that read files: amovie, arnndn, movie, nnedi, removelogo and vidstabtransform.
        local: [alphaextract, alphamerge, amplify, blend, bm3d, chromahold, colormap, concat, dblur, dctdnoiz, dedot, deflate, dejudder, deshake, despill,
          detelecine, displace, doubleweave, epx, estdif, extractplanes, fftdnoiz, fftfilt, field, fieldorder, fifo, floodfill, framepack, freezeframes, fspp,
          geq, greyedge, guided, haldclut, histeq, histogram, hqx, hstack, hsvhold, hsvkey, il, inflate, interlace, interleave, kerndeint, kirsch, lagfun,
          limiter, loop, lut2, maskedmerge, mcdeint, mergeplanes, midequalizer, mix, noformat, normalize, owdenoise, palettegen, paletteuse, perspective,
          phase, photosensitivity, pixelize, pp, pp7, premultiply, pseudocolor, pullup, remap, repeatfields, scale2ref, scroll, separatefields, shear,
          shuffleframes, spp, stereo3d, super2xsai, swaprect, tblend, telecine, threshold, thumbnail, tile, tinterlace, tlut2, tmedian, tpad, unpremultiply,
          untile, v360, varblur, vectorscope, vstack, w3fdif, waveform, weave, xfade, xmedian, xstack, yaepblur, zoompan,
          color, gradients, mandelbrot, nullsrc, rgbtestsrc, smptebars, smptehdbars, testsrc, testsrc2, yuvtestsrc,
          ahistogram, avectorscope, showcqt, showfreqs, showspectrum, showvolume, showwaves,
          acontrast, acopy, acrossfade, acrusher, aeval, aevalsrc, aexciter, afftfilt, afifo, allpass, aloop, amerge, amix, anoisesrc, anullsink, anullsrc,
          aphaser, apulsator, areverse, aselect, asetnsamples, asettb, asoftclip, asplit, asubboost, channelsplit, compensationdelay, dialoguenhance,
          firequalizer, flanger, haas, join, sidechaincompress, sidechaingate, sine, superequalizer, surround, tremolo, vibrato]
      encoders:
        x264: [libx264, libx264rgb]
        x265: [libx265]
        svtav1: [libsvtav1]
        aom: [libaom-av1]
        rav1e: [librav1e]
        vp8: [libvpx]
        vp9: [libvpx-vp9]
        # It splits only with -q:v.
        theora: [libtheora]
        # Of these, mjpeg splits only with -q:v, or where its default bitrate is far too low.
        mpeg: [mpeg4, h263p, mpeg2video, msmpeg4, msmpeg4v2, flv, mjpeg, h263, wmv1, wmv2, libxvid]
        # Every frame stands alone, so these may be cut anywhere.
        intra: [prores, prores_aw, prores_ks, ffv1, dnxhd, png, huffyuv, utvideo, ffvhuff, magicyuv, hap, v210, jpeg2000, libopenjpeg,
          tiff, targa, dpx, exr]

  unsplit:
    when: >-
      !piped && passes == '' && ownLog == '' && ownPasses == '' && len(targets) == 1 &&
      target matches '^[^%]*[.](?i:mp4|m4v|mov|mkv|webm|avi|flv|ts|mts|m2ts)$' && none(parsed, .value == 'hls') &&
      none(parsed, .file > lastFile && .key not in ['replace', 'keep', 'quiet', 'logLevel'] || .key == 'target' && .file < lastFile) &&
      all(before, .key in ['input', 'excerpt', 'probing', 'muxer', 'muxFlags']) &&
      none(parsed, .key == 'passLog' || .key == 'filters' && .value matches '\\b(subtitles|ass|drawtext|lut[13]d|psfile)\\b')
    run: [ffmpeg, -nostdin, "{map(filter(parsed, .key != 'target'), .words)}", -threads, "{threads}", "{staged(target)}"]
    outputs: [{from: "{staged(target)}", to: "{target}"}]
    cost: {bytes: 'size(input[0])', seconds: work}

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
    - name: nothing to encode
      prepare: *clip
      run: [ffmpeg, -i, in.mp4, -c, copy, out.mkv]
      whole: true
