<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>bulkhop.tests</groupId>
    <artifactId>publishers</artifactId>
    <version>1</version>
  </parent>
  <artifactId>maxwell</artifactId>
  <dependencies>
    <dependency>
      <groupId>com.zendesk</groupId>
      <artifactId>maxwell</artifactId>
      <version>1.22.6</version>
    </dependency>
  </dependencies>
</project>
