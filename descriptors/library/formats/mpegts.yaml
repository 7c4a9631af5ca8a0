version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: mpegts
  description: MPEG transport streams, as broadcasts and camcorders have them, cut between packets by ffmpeg.
  extensions: [ts, mts, m2ts]
  timeline:
    # A sync byte every 188 or 192 bytes. A recording may begin in the middle of a packet.
    signature: '^(..){0,191}47(.{374}|.{382})47'
    playable: true
    # The parameters of the codec are repeated in the stream.
    join: "made.codec_name == 'mpeg4' ? ['dump_extra'] : []"
    # A file of a few packets is not recognised by itself.
    index: [ffprobe, -v, error, -f, mpegts, -fflags, +genpts, -of, json=compact=1, -select_streams, V, -show_streams, -show_entries,
      "packet=stream_index,pts,dts,duration,size,flags:format=nb_streams,start_time:format_tags=major_brand", "{input}"]
    cut:
      - ffmpeg
      - "{['-nostdin', '-v', 'error', '-copyts', '-fflags', '+genpts']}"
      - "{cut.head || cut.decoded < 1 + max(0, float(source.format.start_time ?? 0)) ? [] : ['-seek_timestamp', 1, '-ss', sprintf('%.6f', cut.decoded - 1)]}"
      - "{['-i', input, '-map', '0:' + string(stream), '-c', 'copy', '-map_metadata', -1, '-map_chapters', -1]}"
      - "{cut.head ? '-copyinkf' : ['-bsf', sprintf('noise=amount=0:drop=lt(pts*tb\\\\,%.6f)', cut.earliest - 1e-4)]}"
      - "{['-to', sprintf('%.6f', max(cut.latest, 0) + 0.001)]}"
      # Times start low, so that they don't wrap around within a cut.
      - "{['-output_ts_offset', 2 - floor(cut.decoded), '-mpegts_copyts', 1, '-f', 'mpegts', output]}"
    origin: floor(cut.decoded) - 2
