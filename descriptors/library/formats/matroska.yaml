version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: matroska
  description: Matroska and WebM video, cut between packets by ffmpeg.
  extensions: [mkv, webm]
  timeline:
    signature: '^1a45dfa3'
    playable: true
    index: [ffprobe, -v, error, -of, json=compact=1, -select_streams, V, -show_streams, -show_entries,
      "packet=stream_index,pts,dts,duration,size,flags:format=nb_streams,start_time:format_tags=major_brand", "{input}"]
    whole:
      - {when: "!timed", why: its frames don't say when they are shown}
      - {when: tick != 0.001, why: its times are not in milliseconds}
    cut:
      - ffmpeg
      - "{['-nostdin', '-v', 'error', '-copyts']}"
      - "{cut.head || cut.decoded < 1 + max(0, float(source.format.start_time ?? 0)) ? [] : ['-seek_timestamp', 1, '-ss', sprintf('%.6f', cut.decoded - 1)]}"
      - "{['-i', input, '-map', '0:' + string(stream), '-c', 'copy', '-map_metadata', -1, '-map_chapters', -1]}"
      - "{cut.head ? '-copyinkf' : ['-bsf', sprintf('noise=amount=0:drop=lt(pts*tb\\\\,%.6f)', cut.earliest - 1e-4)]}"
      - "{['-to', sprintf('%.6f', max(cut.latest, 0) + 0.001)]}"
      - "{['-output_ts_offset', 2 - floor(cut.decoded), '-f', 'matroska', output]}"
    origin: floor(cut.decoded) - 2
