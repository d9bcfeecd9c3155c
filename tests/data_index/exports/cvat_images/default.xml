<annotations>
  <version>1.1</version>
  <meta>
    <task>
      <id />
      <name>default</name>
      <size>2</size>
      <mode>annotation</mode>
      <overlap />
      <start_frame>0</start_frame>
      <stop_frame>2</stop_frame>
      <frame_filter />
      <z_order>True</z_order>
      <labels>
        <label>
          <name>polyp</name>
          <attributes>
          </attributes>
        </label>
      </labels>
    </task>
  </meta>
  <image id="0" name="a.png" width="64" height="48">
    <polygon label="polyp" occluded="0" outside="0" keyframe="0" points="33.25,5.25;47.75,9.75;44.25,40.25;36.00,30.25" z_order="0">
    </polygon>
  <mask left="6" top="13" width="21" height="15" label="polyp" rle="7, 7, 11, 13, 6, 17, 3, 19, 1, 147, 1, 19, 3, 17, 6, 13, 11, 7, 7" /></image>
  <image id="1" name="b.png" width="64" height="48">
  </image>
</annotations>