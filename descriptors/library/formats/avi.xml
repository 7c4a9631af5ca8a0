<?xml version="1.0" encoding="UTF-8"?>
<descriptor version="1">
  <about author="The Zing authors" licence="Apache-2.0" version="1.0"/>
  <format name="avi" description="AVI and OpenDML video, by frames. A piece starts at a keyframe, and keeps the sound stored among its frames.">
    <extensions>
      <extension>avi</extension>
    </extensions>

    <grammar>
      <field at="0" pattern="(?s)RIFF....AVI " else="this is not an AVI file"/>
      <field type="chunk"/>
      <!-- OpenDML goes on in a further RIFF chunk after each gigabyte. -->
      <field name="continuation" type="chunk" repeat="rest >= 12"/>
      <field type="bytes" expect="count(videoStream) > 0" else="the file has no video stream"/>
      <field name="hasIndex" value="count(indexed) > 0" expect="hasIndex"
             else="the file has no index, so its keyframes are unknown; copy its streams into a new file to give it one"/>
    </grammar>

    <types>
      <chunk>
        <field name="id" type="text" size="4"/>
        <field name="size" type="u32le" value="size(body)"/>
        <field name="body" size="size" switch="id startsWith 'ix' ? 'indx' : id">
          <cases>
            <RIFF><field type="list"/></RIFF>
            <LIST><field type="list"/></LIST>
            <avih><field type="mainHeader"/></avih>
            <strh><field type="streamHeader"/></strh>
            <strf><field name="streamFormat" type="bytes" same="true"/></strf>
            <dmlh><field name="allFrames" type="u32le" value="units"/></dmlh>
            <idx1><field type="oldIndex"/></idx1>
            <indx><field type="openIndex"/></indx>
          </cases>
        </field>
        <field type="padding" size="size % 2"/>
      </chunk>

      <list>
        <field name="kind" type="text" size="4"/>
        <field name="movie" type="units" if="kind == 'movi'"/>
        <field type="chunk" repeat="rest >= 8"/>
      </list>

      <mainHeader>
        <field name="microsecondsPerFrame" type="u32le"/>
        <field name="maxBytesPerSecond" type="u32le"/>
        <field name="granularity" type="u32le"/>
        <field name="fileFlags" type="u32le"/>
        <field name="frames" type="u32le" value="runs == 1 ? units : count(records, record.run == 0 and record.stream == videoStream)"/>
        <field name="initialFrames" type="u32le"/>
        <field name="streams" type="u32le" same="true"/>
        <field name="bufferSize" type="u32le"/>
        <field name="width" type="u32le" same="true"/>
        <field name="height" type="u32le" same="true"/>
      </mainHeader>

      <streamHeader>
        <field name="number" value="count(streamHeader) - 1" expect="number &lt; 100" else="the file has more than 100 streams"/>
        <field name="streamType" type="text" size="4" same="true"/>
        <field name="handler" type="text" size="4"/>
        <!-- Flags, priority, language and initial frames. -->
        <field type="bytes" size="12"/>
        <field name="scale" type="u32le" same="true"/>
        <field name="rate" type="u32le" same="true"/>
        <field name="start" type="u32le"/>
        <field name="duration" type="u32le">
          <value>
            streamType == 'auds' and sampleSize > 0
              ? div(sum(records, record.stream == number ? record.size : 0), sampleSize)
              : count(records, record.stream == number)
          </value>
        </field>
        <!-- Buffer size and quality. -->
        <field type="bytes" size="8"/>
        <field name="sampleSize" type="u32le"/>
        <field if="streamType == 'vids'">
          <fields>
            <field name="videoStream" value="number"/>
            <field name="videoCodec" value="handler"/>
            <field name="videoScale" value="scale"/>
            <field name="videoRate" value="rate"/>
            <field name="videoStart" value="start"/>
          </fields>
        </field>
      </streamHeader>

      <oldIndex>
        <field name="indexed" value="true" if="rest >= 16"/>
        <!-- Most writers count offsets from the word "movi", and some from the start of the file. -->
        <field name="firstOffset" type="u32le" at="here + 8" if="rest >= 16"/>
        <field name="origin" value="rest >= 16 and firstOffset >= offset(movie) ? 0 : offset(movie) - 4"/>
        <field>
          <index locates="origin + position" only="record.run == 0" skip="entryId not matches `^\d\d` or entryId endsWith 'ix'">
            <entry>
              <field name="entryId" value="peek(4)"/>
              <field name="tag" type="u32le" value="record.tag"/>
              <field name="flags" type="u32le" value="record.key * 16"/>
              <field name="position" type="u32le" value="record.offset - offset(movie) + 4"/>
              <field name="entrySize" type="u32le" value="record.size"/>
              <field name="key" value="bitand(flags, 16) != 0" fact="true"/>
            </entry>
          </index>
        </field>
      </oldIndex>

      <!-- An index of indexes needs no reading, since the grammar meets each of those on its way. -->
      <openIndex>
        <field name="indexed" value="true"/>
        <field name="wordsPerEntry" type="u16le"/>
        <field name="subtype" type="u8"/>
        <field name="indexType" type="u8"/>
        <field name="entriesInUse" type="u32le"/>
        <field name="indexedId" type="text" size="4"/>
        <field if="indexType == 1">
          <fields>
            <field name="base" type="u64le"/>
            <field name="reserved" type="u32le"/>
            <field>
              <index entries="entriesInUse" locates="base + position - 8">
                <entry>
                  <field name="position" type="u32le"/>
                  <field name="entrySize" type="u32le"/>
                  <field name="secondField" type="u32le" if="wordsPerEntry == 3"/>
                  <field name="key" value="entrySize &lt; 0x80000000" fact="true"/>
                </entry>
              </index>
            </field>
          </fields>
        </field>
      </openIndex>

      <newIndex>
        <field is="idx1"/>
        <field name="size" type="u32le" value="size(oldIndex)"/>
        <field type="oldIndex"/>
      </newIndex>

      <!-- What OpenDML adds to a file that is written. -->
      <newContinuation>
        <field is="RIFF"/>
        <field type="u32le" value="size(frameList) + 12"/>
        <field is="AVIXLIST"/>
        <field type="u32le" value="size(frameList)"/>
        <field name="frameList">
          <fields>
            <field is="movi"/>
            <field name="movie" type="units"/>
          </fields>
        </field>
      </newContinuation>

      <newExtendedHeader>
        <field is="LIST"/>
        <field type="u32le" value="260"/>
        <field is="odmldmlh"/>
        <field type="u32le" value="248"/>
        <field type="u32le" value="units"/>
        <field type="padding" size="244"/>
      </newExtendedHeader>

      <!-- The index of one stream in one run. -->
      <part>
        <field name="partStream" value="streamHeader.number"/>
        <field name="partDuration">
          <value>
            streamHeader.streamType == 'auds' and streamHeader.sampleSize > 0
              ? div(sum(records, record.stream == partStream ? record.size : 0), streamHeader.sampleSize)
              : partEntries
          </value>
        </field>
        <field is="ix"/>
        <field name="digits" type="u16le" value="0x3030 + div(partStream, 10) + partStream % 10 * 256"/>
        <field type="u32le" value="24 + 8 * partEntries"/>
        <!-- Two words to an entry, which stands for a chunk. -->
        <field type="u32le" value="0x01000002"/>
        <field name="partEntries" type="u32le" value="count(records, record.stream == partStream)"/>
        <field type="u16le" value="digits"/>
        <field type="text" size="2" value="streamHeader.streamType == 'auds' ? 'wb' : streamHeader.streamType == 'txts' ? 'tx' : 'dc'"/>
        <field name="base" type="u64le" value="offset(movie)"/>
        <field type="u32le"/>
        <field>
          <index only="record.stream == partStream" locates="base + position - 8">
            <entry>
              <field name="position" type="u32le" value="record.offset - base + 8"/>
              <field type="u32le" value="record.size + (1 - record.key) * 0x80000000"/>
            </entry>
          </index>
        </field>
      </part>

      <superIndex>
        <field is="indx"/>
        <field type="u32le" value="24 + size(parts)"/>
        <!-- Four words to an entry, which stands for an index. -->
        <field type="u32le" value="4"/>
        <field type="u32le" value="div(size(parts), 16)"/>
        <field type="u16le" value="0x3030 + div(list.number, 10) + list.number % 10 * 256"/>
        <field type="text" size="2" value="list.streamType == 'auds' ? 'wb' : list.streamType == 'txts' ? 'tx' : 'dc'"/>
        <field type="padding" size="12"/>
        <field name="parts"><fields/></field>
      </superIndex>

      <superEntry>
        <field type="u64le" value="offset(part)"/>
        <field type="u32le" value="size(part)"/>
        <field type="u32le" value="part.partDuration"/>
      </superEntry>
    </types>

    <!-- A "rec " list only groups chunks, so its header is skipped and its chunks are read as any others. -->
    <units skip="stream &lt; 0" starts="record.stream == videoStream" key="record.key == 1 and record.size > 0"
           run="offset(movie) + size(movie) + 16 * count(records) > 0xFF000000 ? 0x40000000 : 0">
      <record>
        <field name="id" value="peek(4)" expect="id not endsWith 'pc'" else="the palette changes during the video, and a later piece would lack it"/>
        <field name="tag" type="u32le" fact="true"/>
        <field name="size" type="u32le" fact="true"/>
        <field name="stream" value="id matches `^\d\d` and id not endsWith 'ix' ? int(id[:2]) : -1" fact="true"
               expect="stream >= 0 ? stream &lt; count(streamHeader) : id matches `^(LIST|JUNK|ix\d\d|\d\dix)`"
               else="this chunk belongs to no stream; the file is damaged"/>
        <field switch="stream >= 0 or id == 'JUNK' ? 'data' : id">
          <cases>
            <data><field type="bytes" size="size + size % 2"/></data>
            <LIST><field type="bytes" size="4"/></LIST>
            <else><field type="openIndex" size="size"/></else>
          </cases>
        </field>
      </record>
    </units>

    <!-- What fits in one RIFF chunk is written with only the older index. More is written as OpenDML, in runs of a gigabyte. -->
    <edits>
      <edit delete="continuation"/>
      <edit delete="chunk" where="id == 'idx1' or id startsWith 'ix'"/>
      <edit update="id" where="id == 'indx'" to="'JUNK'"/>
      <edit insert="newIndex" after="chunk" where="id == 'LIST' and body.kind == 'movi'"/>
      <edit update="fileFlags" to="bitor(fileFlags, 16)"/>
      <edit insert="newContinuation" after="chunk" where="id == 'RIFF'" times="runs - 1"/>
      <edit create="newExtendedHeader" in="list" where="runs > 1 and kind == 'hdrl' and count(allFrames) == 0"/>
      <edit insert="part" after="movie" each="streamHeader" where="runs > 1"/>
      <edit create="superIndex" in="list" where="runs > 1 and kind == 'strl'"/>
      <edit create="superEntry" in="parts" each="part" where="part.partStream == list.number and part.partEntries > 0"/>
    </edits>
  </format>
</descriptor>
