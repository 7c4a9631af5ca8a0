version: 1
about: {author: The Zing authors, licence: Apache-2.0, version: '1.0'}
format:
  name: mp4
  description: MP4 and QuickTime video, whole or fragmented, cut between packets.
  extensions: [mp4, m4v, mov, 3gp]
  timeline:
    # ftyp, moov, mdat, wide, free or skip
    signature: '^.{8}(66747970|6d6f6f76|6d646174|77696465|66726565|736b6970)'
    index: [ffprobe, -v, error, -of, json=compact=1, -select_streams, V, -show_streams, -show_entries,
      "packet=stream_index,pts,dts,duration,pos,size,flags:format=nb_streams,start_time:format_tags=major_brand", "{input}"]
    # The packets of these codecs are the file's samples, as they are.
    movie: find(source.streams, .index == stream).codec_name in ['h264', 'hevc', 'av1', 'vp9', 'mpeg4', 'prores', 'dnxhd', 'mjpeg']
    cut:
      - ffmpeg
      - "{['-nostdin', '-v', 'error', '-copyts']}"
      - "{cut.head || cut.decoded < 1 + max(0, float(source.format.start_time ?? 0)) ? [] : ['-seek_timestamp', 1, '-ss', sprintf('%.6f', cut.decoded - 1)]}"
      - "{['-i', input, '-map', '0:' + string(stream), '-c', 'copy', '-map_metadata', -1, '-map_chapters', -1]}"
      - "{cut.head ? '-copyinkf' : ['-bsf', sprintf('noise=amount=0:drop=lt(pts*tb\\\\,%.6f)', cut.earliest - 1e-4)]}"
      - "{['-to', sprintf('%.6f', max(cut.latest, 0) + 0.001)]}"
      # With no edit list, the first packet is decoded at zero and none is hidden.
      - "{['-use_editlist', 0, '-write_tmcd', 0, '-video_track_timescale', round(1 / tick), '-strict', 'experimental']}"
      - "{['-f', (source.format.tags?.major_brand ?? 'qt') startsWith 'qt' ? 'mov' : 'mp4', output]}"
    origin: cut.decoded
