<!-- Only fetches each publisher's jars, into ${jars}/NAME. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>bulkhop.tests</groupId>
  <artifactId>publishers</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <modules>
    <module>debezium</module>
    <module>maxwell</module>
    <module>spring</module>
  </modules>
  <properties>
    <outputDirectory>${jars}/${project.artifactId}</outputDirectory>
  </properties>
</project>
