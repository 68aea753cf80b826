<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
  <gpu id="00000000:01:00.0">
    <product_name>NVIDIA L40S</product_name>
    <uuid>GPU-aa</uuid>
    <fb_memory_usage><total>46068 MiB</total><used>0 MiB</used></fb_memory_usage>
    <utilization><gpu_util>7 %</gpu_util></utilization>
    <temperature><gpu_temp>30 C</gpu_temp></temperature>
    <gpu_power_readings>
      <average_power_draw>N/A</average_power_draw>
      <instant_power_draw>35.50 W</instant_power_draw>
      <current_power_limit>350.00 W</current_power_limit>
    </gpu_power_readings>
  </gpu>
  <gpu id="00000000:02:00.0">
    <product_name>NVIDIA GB10</product_name>
    <uuid>[N/A]</uuid>
    <fb_memory_usage><total>[N/A]</total><used>N/A</used></fb_memory_usage>
    <temperature><gpu_temp>Unknown Error</gpu_temp></temperature>
  </gpu>
</nvidia_smi_log>
