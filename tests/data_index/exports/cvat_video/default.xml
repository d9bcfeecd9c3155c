<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta>
    <task>
      <id></id>
      <name>default</name>
      <size>2</size>
      <mode>annotation</mode>
      <overlap></overlap>
      <start_frame>0</start_frame>
      <stop_frame>2</stop_frame>
      <frame_filter></frame_filter>
      <z_order>True</z_order>
      <labels>
        <label>
          <name>polyp</name>
          <attributes>
          </attributes>
        </label>
      </labels>
      <original_size>
        <width>64</width>
        <height>48</height>
      </original_size>
    </task>
  </meta>
  <track id="0" label="polyp">
    <polygon frame="0" occluded="0" outside="0" keyframe="1" points="33.25,5.25;47.75,9.75;44.25,40.25;36.00,30.25" z_order="0">
    </polygon>
    <polygon frame="1" occluded="0" outside="1" keyframe="1" points="33.25,5.25;47.75,9.75;44.25,40.25;36.00,30.25" z_order="0">
    </polygon>
  </track>
</annotations>